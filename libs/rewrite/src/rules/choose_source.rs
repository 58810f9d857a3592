//! Gives a SELECT on `magic.all` that has no metrics the one source whose rows it means.
//!
//! ```text
//! SELECT dep_delay, origin__name FROM magic.all
//! SELECT DISTINCT origin__name FROM magic.all
//! ```
//! become
//! ```text
//! SELECT dep_delay, origin__name FROM magic.flights
//! SELECT DISTINCT name FROM magic.airports
//! ```

use noctua_model::{Field, Hop, Member, Model, Source};
use noctua_sql::{
    Error, ErrorKind, Span,
    ast::{Expr, ExprKind, GroupBy, Ident, Query, Select},
};

use crate::{
    Result,
    context::Context,
    magic::{Magic, Reader},
    names::{Lookup, Meaning, Target},
};

pub(super) fn choose_source(query: &mut Query, cx: &Context<'_>) -> Result<()> {
    query.each_select(&mut |select| {
        if !matches!(Magic::of(select, cx.model)?, Some(Magic::All)) {
            return Ok(());
        }
        select.exprs().try_for_each(refuse_plain_aggregates)?;
        if select.nodes().any(|node| node.kind.aggregates()) { Ok(()) } else { choose(select, cx) }
    })
}

fn refuse_plain_aggregates(expr: &Expr) -> Result<()> {
    match expr.kind {
        ExprKind::Sourced(..) => Ok(()),
        ExprKind::Aggregate(_) => Err(Error::new(
            ErrorKind::Ambiguous,
            format!("`{expr}` could aggregate any source's rows"),
        )
        .at(expr.span)
        .help("use AGG(metric), or select from magic.<source>")),
        _ => expr.children().into_iter().try_for_each(refuse_plain_aggregates),
    }
}

fn choose<'m>(select: &mut Select, cx: &Context<'m>) -> Result<()> {
    let names: Vec<_> = select.nodes().filter(|node| node.kind.is_name()).cloned().collect();
    let candidates = candidates(&names, cx)?;
    let mut readings = Vec::new();
    for &source in &candidates {
        let resolve =
            |name| cx.resolve(name, Reader { source, metric: None }, Lookup::All).transpose();
        readings.push(names.iter().filter_map(resolve).collect::<Result<Vec<_>>>()?);
    }

    if select.distinct || select.group_by != GroupBy::Absent {
        let mut holders = readings.iter().map(|meanings| sole_holder(meanings, cx.model));
        if let Some(Some(holder)) = holders.next()
            && holders
                .all(|other| other.is_some_and(|other| std::ptr::eq(other.source, holder.source)))
        {
            return read(select, holder.source, |name| {
                let meaning =
                    cx.resolve(name, Reader { source: candidates[0], metric: None }, Lookup::All)?;
                Ok(meaning.and_then(|meaning| {
                    Some(meaning.with_suffix(Expr::column(holder.name_of(field(&meaning)?)?)))
                }))
            });
        }
    }

    let [source] = candidates[..] else {
        let sources: Vec<_> = candidates.iter().map(|source| source.name.as_str()).collect();
        let message = format!("these could be the rows of any of {}", sources.join(", "));
        return Err(Error::new(ErrorKind::Ambiguous, message)
            .at(names.first().map_or(Span::default(), |name| name.span))
            .help(format!(
                "add AGG(metric), or select from one source, as in magic.{}",
                sources[0]
            )));
    };
    read(select, source, |name| {
        let meaning = cx.resolve(name, Reader { source, metric: None }, Lookup::All)?;
        Ok(meaning.map(|meaning| meaning.spelt_in_full(source, cx, name.span)))
    })
}

fn read(
    select: &mut Select,
    source: &Source,
    respell: impl Fn(&Expr) -> Result<Option<Expr>>,
) -> Result<()> {
    select.from = Some(Magic::Source(source).relation());
    let respell = &mut |node: &Expr| Ok(respell(node)?.map(|name| name.placed_at(node.span)));
    select.exprs_mut().try_for_each(|expr| expr.substitute(respell))
}

/// The event sources that reach all of `names`: if any has one as its own dimension, only those.
fn candidates<'m>(names: &[Expr], cx: &Context<'m>) -> Result<Vec<&'m Source>> {
    let all: Vec<_> = cx.model.event_sources().collect();
    let mut candidates = all.clone();
    let mut written: Vec<&Ident> = Vec::new();
    for node in names {
        let ExprKind::Column { name, .. } = &node.kind else {
            return Err(
                Error::invalid("magic.all has no table to take a column from").at(node.span)
            );
        };
        let reaches = |source: &&'m Source| !matches!(cx.find(name, source, Lookup::All), Ok(None));
        candidates.retain(reaches);
        if candidates.is_empty() && all.iter().any(reaches) {
            let message =
                format!("no event source has both `{}` and the columns before it", name.text);
            return Err(Error::invalid(message)
                .at(node.span)
                .help("select each source's rows from magic.<source>, or compare them with AGG"));
        } else if candidates.is_empty() {
            return Err(cx.unknown_dimension(name, &all, Lookup::All).at(node.span));
        }
        written.push(name);
    }
    let is_named =
        |source: &&Source| written.iter().any(|n| source.dimensions.contains_key(&n.text));
    if candidates.iter().any(is_named) {
        candidates.retain(is_named);
    }
    if candidates.is_empty() {
        return Err(
            Error::invalid("the model has no event source").help("declare one under model/")
        );
    }
    Ok(candidates)
}

fn field<'a, 'm>(meaning: &'a Meaning<'m>) -> Option<&'a Field<'m>> {
    match &meaning.target {
        Target::Field(field) => Some(field),
        Target::Column(_) => None,
    }
}

/// A dimension source, and the path of roles that an event source reaches it by.
struct Holder<'m> {
    before: Vec<Hop<'m>>,
    role: &'m str,
    source: &'m Source,
}

impl<'m> Holder<'m> {
    /// What the dimension source calls `field`, if that is its attribute or its key.
    fn name_of(&self, field: &Field<'m>) -> Option<&'m str> {
        let own = match (field.hops.split_last(), field.member) {
            (_, Member::Role(role)) if field.hops == self.before && role.name == self.role => {
                let entity = self.source.entity()?;
                let same = |a: &[noctua_model::Definition]| {
                    a.iter().map(|d| &d.expr).eq(entity.key.iter().map(|d| &d.expr))
                };
                self.source.member(&entity.name).filter(|member| same(member.definitions()))?
            }
            (Some((last, before)), member)
                if before == self.before
                    && last.role.name == self.role
                    && std::ptr::eq(last.source, self.source) =>
            {
                member
            }
            _ => return None,
        };
        Some(own.name())
    }
}

/// The dimension source that has all of `meanings` as its attributes or key, through one role.
fn sole_holder<'m>(meanings: &[Meaning<'m>], model: &'m Model) -> Option<Holder<'m>> {
    let first = field(meanings.first()?)?;
    let mut holders = Vec::new();
    if let Member::Role(role) = first.member {
        let holder = |source| Holder { before: first.hops.clone(), role: &role.name, source };
        holders.extend(model.describing(&role.entity).map(holder));
    }
    if let Some((last, before)) = first.hops.split_last() {
        holders.push(Holder {
            before: before.to_vec(),
            role: &last.role.name,
            source: last.source,
        });
    }
    let holds = |holder: &Holder<'m>| {
        meanings.iter().all(|meaning| field(meaning).and_then(|f| holder.name_of(f)).is_some())
    };
    holders.into_iter().find(holds)
}
