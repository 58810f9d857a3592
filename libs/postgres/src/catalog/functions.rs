//! The functions of one row that tools call.

use std::rc::Rc;

use super::datum::Datum;
use super::scope::{Scalar, eval_all};
use super::tables::{ALL, ALL_DESCRIPTION, MAGIC, MAGIC_DESCRIPTION};
use super::world::World;
use super::{Change, casts, lacks};
use crate::failure::Result;
use crate::values::Type;

/// Drivers read PostgreSQL's version from the start of it.
const VERSION: &str = concat!("PostgreSQL 15.0 (Noctua ", env!("CARGO_PKG_VERSION"), ")");

/// A call's arguments. One that is missing is NULL.
struct Call<'a> {
    world: &'a World,
    values: Vec<Datum>,
}

impl Call<'_> {
    fn get(&self, index: usize) -> &Datum {
        self.values.get(index).unwrap_or(&Datum::Null)
    }

    fn text(&self, index: usize) -> Rc<str> {
        self.get(index).text().unwrap_or_default()
    }

    fn int(&self, index: usize) -> Result<i64> {
        Ok(self.get(index).int()?.unwrap_or(0))
    }

    fn oid(&self, index: usize) -> Result<u32> {
        Ok(self.int(index)?.try_into().unwrap_or(0))
    }

    fn items(&self) -> Result<Rc<[Datum]>> {
        Ok(self.get(0).items()?.unwrap_or_default())
    }

    fn is_trimmed(&self, letter: char) -> bool {
        self.get(1).text().map_or(letter == ' ', |letters| letters.contains(letter))
    }
}

type Body = fn(&Call) -> Result<Datum>;

/// Whether it is called with no parentheses.
pub(super) fn is_bare(name: &str) -> bool {
    matches!(
        name,
        "current_catalog"
            | "current_role"
            | "current_schema"
            | "current_user"
            | "session_user"
            | "user"
    )
}

pub(super) fn call(name: &str, arguments: Vec<Scalar>) -> Result<Scalar> {
    if name == "coalesce" {
        let (ty, arguments) = casts::unify(arguments);
        return Ok(Scalar::new(ty, move |env| {
            let mut values = arguments.iter().map(|argument| argument.eval(env));
            values.find(|value| !matches!(value, Ok(Datum::Null))).unwrap_or(Ok(Datum::Null))
        }));
    }
    let first = arguments.first().map_or(Type::Unknown, |first| first.ty);
    let lenient = lenient(name, first);
    let is_strict = lenient.is_none();
    let found = lenient.or_else(|| of_catalog(name)).or_else(|| of_values(name));
    let (ty, body) = found.ok_or_else(|| lacks(format!("{name}()")))?;
    Ok(Scalar::new(ty, move |env| {
        let values = eval_all(&arguments, env)?;
        if is_strict && values.contains(&Datum::Null) {
            return Ok(Datum::Null);
        }
        body(&Call { world: env.world, values })
    }))
}

/// Those that may give a value although an argument is NULL.
fn lenient(name: &str, first: Type) -> Option<(Type, Body)> {
    Some(match name {
        "nullif" => (first, |call| {
            let is_same = call.get(0).compare(call.get(1))?.is_some_and(|order| order.is_eq());
            Ok(if is_same { Datum::Null } else { call.get(0).clone() })
        }),
        "concat" => (Type::Text, |call| {
            Ok(call.values.iter().filter_map(Datum::text).collect::<Vec<_>>().concat().into())
        }),
        "format_type" => (Type::Text, |call| {
            let name = Type::with_oid(call.oid(0)?).map_or("???", |ty| ty.about().sql);
            Ok(match (call.get(0), call.int(1)?.saturating_sub(4)) {
                (Datum::Null, _) => Datum::Null,
                (_, digits @ 0..) if name == "numeric" => {
                    format!("numeric({},{})", digits >> 16, digits & 0xffff).into()
                }
                _ => name.into(),
            })
        }),
        "set_config" => (Type::Text, |call| {
            let (name, value) =
                (call.text(0).to_string(), call.get(1).text().map(|text| text.to_string()));
            let is_local = call.get(2).truth()? == Some(true);
            call.world.changes.borrow_mut().push(Change { name, value, is_local });
            Ok(call.get(1).clone())
        }),
        _ => return None,
    })
}

fn of_catalog(name: &str) -> Option<(Type, Body)> {
    Some(match name {
        "version" => (Type::Text, |_| Ok(VERSION.into())),
        "current_database" | "current_catalog" => {
            (Type::Name, |call| Ok(call.world.facts.database.as_str().into()))
        }
        "current_schema" => (Type::Name, |_| Ok("magic".into())),
        "current_schemas" => (Type::TextArray, |call| {
            let implicit = (call.get(0).truth()? == Some(true)).then(|| "pg_catalog".into());
            Datum::array(implicit.into_iter().chain(["magic".into()]).collect())
        }),
        "current_role" | "current_user" | "session_user" | "user" | "pg_get_userbyid" => {
            (Type::Name, |call| Ok(call.world.facts.variables.user().into()))
        }
        "current_setting" => {
            (Type::Text, |call| match call.world.facts.variables.get(&call.text(0)) {
                Err(_) if call.get(1).truth()? == Some(true) => Ok(Datum::Null),
                found => Ok(found?.1.into()),
            })
        }
        "pg_backend_pid" => (Type::Int4, |call| Ok(i64::from(call.world.facts.pid).into())),
        "pg_encoding_to_char" | "pg_client_encoding" | "getdatabaseencoding" => {
            (Type::Name, |_| Ok("UTF8".into()))
        }
        "pg_is_in_recovery" | "pg_is_other_temp_schema" | "pg_relation_is_publishable" => {
            (Type::Bool, |_| Ok(false.into()))
        }
        "pg_my_temp_schema" => (Type::Oid, |_| Ok(Datum::Int(0))),
        "pg_advisory_unlock_all" => (Type::Text, |_| Ok("".into())),
        "pg_relation_size"
        | "pg_table_size"
        | "pg_total_relation_size"
        | "pg_database_size"
        | "pg_stat_get_live_tuples" => (Type::Int8, |_| Ok(Datum::Null)),
        "pg_size_pretty" => (Type::Text, |call| Ok(format!("{} bytes", call.int(0)?).into())),
        "pg_get_expr"
        | "pg_get_partkeydef"
        | "pg_get_serial_sequence"
        | "pg_get_viewdef"
        | "shobj_description" => (Type::Text, |_| Ok(Datum::Null)),
        "obj_description" => (Type::Text, |call| {
            Ok(match call.oid(0)? {
                ALL => ALL_DESCRIPTION.into(),
                MAGIC => MAGIC_DESCRIPTION.into(),
                _ => Datum::Null,
            })
        }),
        "col_description" => (Type::Text, |call| {
            let is_all = casts::oid_of(&call.text(0), Type::Regclass) == Some(ALL);
            let index = (call.oid(1)? as usize).checked_sub(1).filter(|_| is_all);
            Ok(index
                .and_then(|index| call.world.facts.offered.get(index)?.description.as_deref())
                .into())
        }),
        "to_regclass" => {
            (Type::Regclass, |call| Ok(casts::oid_of(&call.text(0), Type::Regclass).into()))
        }
        "to_regtype" => {
            (Type::Regtype, |call| Ok(casts::oid_of(&call.text(0), Type::Regtype).into()))
        }
        "pg_has_role" => (Type::Bool, |_| Ok(true.into())),
        _ if name.starts_with("pg_") && name.ends_with("_is_visible") => {
            (Type::Bool, |_| Ok(true.into()))
        }
        _ if name.starts_with("has_") && name.ends_with("_privilege") => (Type::Bool, |call| {
            let asked = call.text(call.values.len().saturating_sub(1)).to_lowercase();
            Ok(asked
                .split(',')
                .any(|it| ["select", "usage", "connect"].contains(&it.trim()))
                .into())
        }),
        _ => return None,
    })
}

fn of_values(name: &str) -> Option<(Type, Body)> {
    Some(match name {
        "lower" => (Type::Text, |call| Ok(call.text(0).to_lowercase().into())),
        "upper" => (Type::Text, |call| Ok(call.text(0).to_uppercase().into())),
        "length" | "char_length" => (Type::Int4, |call| Ok(call.text(0).chars().count().into())),
        "btrim" => {
            (Type::Text, |call| Ok(call.text(0).trim_matches(|it| call.is_trimmed(it)).into()))
        }
        "ltrim" => (Type::Text, |call| {
            Ok(call.text(0).trim_start_matches(|it| call.is_trimmed(it)).into())
        }),
        "rtrim" => {
            (Type::Text, |call| Ok(call.text(0).trim_end_matches(|it| call.is_trimmed(it)).into()))
        }
        "starts_with" => (Type::Bool, |call| Ok(call.text(0).starts_with(&*call.text(1)).into())),
        "strpos" => (Type::Int4, |call| {
            let text = call.text(0);
            Ok(text.find(&*call.text(1)).map_or(0, |at| text[..at].chars().count() + 1).into())
        }),
        "substr" | "substring" => (Type::Text, |call| {
            let start = call.int(1)?;
            let end = call.get(2).int()?.map_or(i64::MAX, |count| start.saturating_add(count));
            let text = call.text(0);
            let kept = text.chars().zip(1..).filter(|(_, at)| (start..end).contains(at));
            Ok(kept.map(|(letter, _)| letter).collect::<String>().into())
        }),
        "replace" => (Type::Text, |call| {
            let (text, from, to) = (call.text(0), call.text(1), call.text(2));
            call.world.spend(text.matches(&*from).count().saturating_mul(call.get(2).weight()))?;
            Ok(if from.is_empty() { Datum::Text(text) } else { text.replace(&*from, &to).into() })
        }),
        "quote_ident" => (Type::Text, |call| {
            let name = call.text(0);
            let is_plain = name.starts_with(|it: char| it.is_ascii_lowercase() || it == '_')
                && name.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'_'))
                && !["all", "from", "group", "order", "select", "table", "user"].contains(&&*name);
            Ok(if is_plain {
                Datum::Text(name)
            } else {
                format!("\"{}\"", name.replace('"', "\"\"")).into()
            })
        }),
        "[]" => (Type::Text, |call| {
            let (items, index) = (call.items()?, (call.oid(1)? as usize).checked_sub(1));
            Ok(index.and_then(|index| items.get(index)?.text()).map_or(Datum::Null, Datum::Text))
        }),
        "array_length" | "array_upper" => {
            (Type::Int4, |call| Ok(Some(call.items()?.len()).filter(|count| *count > 0).into()))
        }
        "array_lower" => {
            (Type::Int4, |call| Ok((!call.items()?.is_empty()).then_some(1_i64).into()))
        }
        "array_to_string" => (Type::Text, |call| {
            let texts: Vec<_> = call.items()?.iter().filter_map(Datum::text).collect();
            call.world.spend(texts.len().saturating_mul(call.get(1).weight()))?;
            Ok(texts.join(&call.text(1)).into())
        }),
        _ => return None,
    })
}
