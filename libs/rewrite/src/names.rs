//! What a name means on one source.

use noctua_model::{Field, Member, Model, Source};
use noctua_sql::{
    DatePart, Error, ErrorKind, Grain, Span,
    ast::{Expr, ExprKind, Ident},
};

use crate::{Result, context::Context, magic::Reader};

/// Where a name is written, which decides what it can mean and what comes first.
#[derive(Clone, Copy)]
pub(crate) enum Lookup {
    /// In a query on `magic.all`, which has no columns.
    All,
    /// In a query on `magic.<source>`, or inside `SOURCED`.
    Source,
    /// In the model's SQL for a source, which is first of all SQL on its table.
    Definition,
    /// In a FILTER on other metrics in the model. It means what it would in a query.
    DerivedFilter,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A column of the source's table.
    Column,
    /// The source's own member, or a path spelt in full.
    Spelt,
    /// The only dimension of that name that joins reach.
    Reached,
}

impl Lookup {
    fn order(self) -> &'static [Kind] {
        match self {
            Self::All => &[Kind::Spelt, Kind::Reached],
            Self::Source => &[Kind::Spelt, Kind::Column, Kind::Reached],
            Self::Definition => &[Kind::Column, Kind::Spelt, Kind::Reached],
            Self::DerivedFilter => &[Kind::Spelt, Kind::Reached, Kind::Column],
        }
    }
}

pub(crate) enum Target<'m> {
    /// A column, as the table spells it.
    Column(String),
    Field(Field<'m>),
}

/// What `__month` or `__extract_dow` after a time asks for.
#[derive(Clone, Copy)]
enum Suffix<'m> {
    Grain(Grain),
    /// A calendar's grain.
    Period(&'m str),
    Part(DatePart),
}

impl<'m> Suffix<'m> {
    fn named(name: &str, model: &'m Model) -> Option<Self> {
        let period = || model.calendar_grain(name).map(|(_, grain)| Self::Period(&grain.name));
        let part = || {
            DatePart::SUFFIXES.iter().find(|(spelling, _)| *spelling == name).map(|(_, part)| *part)
        };
        Grain::named(name).map(Self::Grain).or_else(|| part().map(Self::Part)).or_else(period)
    }
}

pub(crate) struct Meaning<'m> {
    pub(crate) target: Target<'m>,
    suffix: Option<Suffix<'m>>,
}

impl Meaning<'_> {
    /// The whole name's value, given its target's.
    pub(crate) fn with_suffix(&self, value: Expr) -> Expr {
        match self.suffix {
            None => value,
            Some(Suffix::Grain(grain)) => value.wrap(|time| ExprKind::DateTrunc(grain, time)),
            Some(Suffix::Period(grain)) => {
                value.wrap(|time| ExprKind::Period(Ident::new(grain), time))
            }
            Some(Suffix::Part(part)) => value.wrap(|time| ExprKind::Extract(part, time)),
        }
    }

    /// The spelling that means this on `magic.<source>`, with nothing left to look for.
    pub(crate) fn spelt_in_full(&self, source: &Source, cx: &Context<'_>, span: Span) -> Expr {
        let name = match &self.target {
            Target::Field(field) => Expr::column(&field.name()).kind,
            Target::Column(column) if is_hidden(column, source, cx) => {
                ExprKind::TableColumn(Ident::new(column))
            }
            Target::Column(column) => Expr::column(column).kind,
        };
        self.with_suffix(name.at(span))
    }
}

/// Whether the column's name means something else on `magic.<source>`.
fn is_hidden(column: &str, source: &Source, cx: &Context<'_>) -> bool {
    cx.model.follow(source, column).is_some_and(|field| {
        let is_column =
            matches!(field.member.definitions(), [only] if only.expr == Expr::column(column));
        !(field.hops.is_empty() && is_column)
    })
}

impl<'m> Context<'m> {
    /// What `name` means on `source`, if anything. Several meanings are an error.
    pub(crate) fn find(
        &self,
        name: &Ident,
        source: &'m Source,
        lookup: Lookup,
    ) -> Result<Option<Meaning<'m>>> {
        if let Some(target) = self.target(name, source, lookup.order())? {
            return Ok(Some(Meaning { target, suffix: None }));
        }
        let split = name.text.rsplit_once("__");
        let Some((time, suffix @ Some(_))) = split.map(|(a, b)| (a, Suffix::named(b, self.model)))
        else {
            return Ok(None);
        };
        let time = Ident { text: time.to_owned(), ..name.clone() };
        Ok(self.target(&time, source, lookup.order())?.map(|target| Meaning { target, suffix }))
    }

    /// What `node` means for `reader`, if it is a name.
    pub(crate) fn resolve(
        &self,
        node: &Expr,
        reader: Reader<'m>,
        lookup: Lookup,
    ) -> Result<Option<Meaning<'m>>> {
        let source = reader.source;
        let found = match &node.kind {
            ExprKind::TableColumn(name) => {
                self.target(name, source, &[Kind::Column]).and_then(|found| {
                    let target = found.ok_or_else(|| self.unknown_column(name, source))?;
                    Ok(Meaning { target, suffix: None })
                })
            }
            ExprKind::Column { table: Some(table), name } => Err(misqualified(table, name)),
            ExprKind::Column { table: None, name } => self.require(name, reader, lookup),
            ExprKind::Path(parts) => self.require(&path_name(parts), reader, Lookup::All),
            _ => return Ok(None),
        };
        found.map(Some).map_err(|error| error.at(node.span))
    }

    /// Spells every name in `expr` in full.
    pub(crate) fn spell_out(
        &self,
        expr: &mut Expr,
        reader: Reader<'m>,
        lookup: Lookup,
    ) -> Result<()> {
        expr.substitute(&mut |node| {
            let meaning = self.resolve(node, reader, lookup)?;
            Ok(meaning.map(|meaning| meaning.spelt_in_full(reader.source, self, node.span)))
        })
    }

    /// The dimension or column that a clause such as `PER` names, spelt in full.
    pub(crate) fn spelt(&self, name: &Ident, source: &'m Source) -> Result<Expr> {
        let mut value = ExprKind::Column { table: None, name: name.clone() }.at(name.span);
        self.spell_out(&mut value, Reader { source, metric: None }, Lookup::Source).map(|()| value)
    }

    fn require(&self, name: &Ident, reader: Reader<'m>, lookup: Lookup) -> Result<Meaning<'m>> {
        self.find(name, reader.source, lookup)?.ok_or_else(|| match lookup {
            Lookup::Definition => self.unknown_column(name, reader.source),
            _ => self.out_of_reach(name, reader, lookup),
        })
    }

    fn target(
        &self,
        name: &Ident,
        source: &'m Source,
        order: &[Kind],
    ) -> Result<Option<Target<'m>>> {
        for kind in order {
            let found = match kind {
                Kind::Column => self.column(name, source)?.map(Target::Column),
                Kind::Spelt => self.model.follow(source, &name.text).map(Target::Field),
                Kind::Reached => self.reached(&name.text, source)?.map(Target::Field),
            };
            match found {
                // A hidden meaning does not give way to another, which later rules would not see.
                Some(found) if self.hides(source, &found) => break,
                Some(Target::Field(field)) => {
                    return Ok(Some(Target::Field(single_valued(field)?)));
                }
                Some(column) => return Ok(Some(column)),
                None => {}
            }
        }
        Ok(None)
    }

    fn hides(&self, source: &Source, target: &Target<'_>) -> bool {
        self.guard().is_some_and(|restriction| match target {
            Target::Column(_) => restriction.hides_columns(source),
            Target::Field(field) => restriction.hides(source, field),
        })
    }

    /// What a source can be grouped by, but for what is hidden.
    pub(crate) fn fields(&self, source: &'m Source) -> Vec<Field<'m>> {
        let mut fields = self.model.fields(source);
        fields.retain(|field| self.guard().is_none_or(|it| !it.hides(source, field)));
        fields
    }

    /// The names of the columns of a source's table, unless they are hidden.
    pub(crate) fn column_names(&self, source: &'m Source) -> Result<Vec<String>> {
        if self.guard().is_some_and(|restriction| restriction.hides_columns(source)) {
            return Ok(Vec::new());
        }
        Ok(self.columns(source)?.columns.iter().map(|column| column.name.clone()).collect())
    }

    fn column(&self, name: &Ident, source: &'m Source) -> Result<Option<String>> {
        match name.find_in(self.columns(source)?.columns.iter(), |column| &column.name)[..] {
            [] => Ok(None),
            [column] => Ok(Some(column.name.clone())),
            [first, second, ..] => {
                let message =
                    format!("`{}` could be \"{}\" or \"{}\"", name.text, first.name, second.name);
                Err(Error::new(ErrorKind::Ambiguous, message).help("put the name in double quotes"))
            }
        }
    }

    fn reached(&self, name: &str, source: &'m Source) -> Result<Option<Field<'m>>> {
        let mut fields = self.model.search(source, name);
        if fields.len() <= 1 {
            return Ok(fields.pop());
        }
        fields.retain(|field| self.guard().is_none_or(|it| !it.hides(source, field)));
        let paths: Vec<_> = fields.iter().map(Field::name).collect();
        if paths.is_empty() {
            return Ok(None);
        }
        let message = format!(
            "`{name}` is ambiguous: `{}` reaches it by several paths: {}",
            source.name,
            paths.join(", "),
        );
        Err(Error::new(ErrorKind::Ambiguous, message)
            .help(format!("write the path, as in `@{}`", paths[0].replace("__", "."))))
    }

    pub(crate) fn unknown_column(&self, name: &Ident, source: &'m Source) -> Error {
        let mut known = self.known_names(source, Lookup::Definition);
        known.retain(|known| *known != name.text);
        let mut error = Error::unknown("column", &name.text, known.iter().map(String::as_str));
        error.message += &format!(" in {}", source.origin);
        error
    }

    fn out_of_reach(&self, name: &Ident, reader: Reader<'m>, lookup: Lookup) -> Error {
        let (text, source) = (&name.text, &reader.source.name);
        let reaches = |other: &&'m Source| !matches!(self.find(name, other, Lookup::All), Ok(None));
        if let Some(other) = self.model.event_sources().find(reaches) {
            let (subject, help) = match reader.metric {
                Some(metric) => (
                    format!("metric `{metric}` reads `{source}`, which"),
                    format!(
                        "to restrict only the metrics of `{}`, write AGG(m) FILTER (WHERE ...) on \
                         each; to group by `{text}`, ask for `{metric}` in another query",
                        other.name,
                    ),
                ),
                None => (format!("`{source}`"), format!("`{}` reaches it", other.name)),
            };
            return Error::invalid(format!("{subject} does not reach dimension `{text}`"))
                .help(help);
        }
        self.unknown_dimension(name, &[reader.source], lookup)
    }

    /// The error for a name that means nothing on any of `sources`.
    pub(crate) fn unknown_dimension(
        &self,
        name: &Ident,
        sources: &[&'m Source],
        lookup: Lookup,
    ) -> Error {
        let text = name.text.as_str();
        let mut known: Vec<_> = sources.iter().flat_map(|s| self.known_names(s, lookup)).collect();
        if let Some((time, _)) = text.rsplit_once("__") {
            let suffixes = Grain::names()
                .chain(DatePart::SUFFIXES.map(|(name, _)| name))
                .chain(self.model.calendar_grains());
            let time =
                noctua_sql::nearest(time, known.iter().map(String::as_str)).map(str::to_owned);
            known.extend(
                suffixes.filter_map(|suffix| Some(format!("{}__{suffix}", time.as_ref()?))),
            );
        }
        let error = Error::unknown("dimension", text, known.iter().map(String::as_str));
        let has_column = |source| matches!(self.target(name, source, &[Kind::Column]), Ok(Some(_)));
        let is_shown = self.guard().is_none_or(|restriction| !restriction.hides_metric(text));
        match sources.iter().find(|source| has_column(source)) {
            _ if is_shown && self.model.metric(text).is_some() => {
                error.help(format!("`{text}` is a metric: write AGG({text})"))
            }
            Some(source) => error.help(format!(
                "`{text}` is a column of {}: declare it as a dimension, or select from magic.{}",
                source.origin, source.name,
            )),
            None => error.or_help("`noctua list dimensions` shows them all"),
        }
    }

    fn known_names(&self, source: &'m Source, lookup: Lookup) -> Vec<String> {
        let fields = self.fields(source);
        let mut names: Vec<_> = fields.iter().map(Field::name).collect();
        let bare = fields.iter().filter(|field| matches!(field.member, Member::Dimension(_)));
        names.extend(bare.map(|field| field.member.name().to_owned()));
        if lookup.order().contains(&Kind::Column) {
            names.extend(self.column_names(source).unwrap_or_default());
        }
        names
    }
}

fn single_valued(field: Field<'_>) -> Result<Field<'_>> {
    if field.member.definitions().len() == 1 {
        return Ok(field);
    }
    Err(Error::invalid(format!("`{}` is a key of several parts, not one value", field.name()))
        .help("declare each part as a dimension, and use those"))
}

/// `a__b` for `@a.b`.
pub(crate) fn path_name(parts: &[Ident]) -> Ident {
    let texts: Vec<_> = parts.iter().map(|part| part.text.as_str()).collect();
    Ident { text: texts.join("__"), quoted: false, span: Span::default() }
}

pub(crate) fn misqualified(table: &Ident, name: &Ident) -> Error {
    Error::unknown("table", &table.text, [])
        .help(format!("for a dimension of an entity, write `@{}.{}`", table.text, name.text))
}
