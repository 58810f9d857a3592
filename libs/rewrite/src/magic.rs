//! The magic tables, and which sources a SELECT on one of them reads.

use noctua_model::{Metric, Model, Source};
use noctua_sql::{
    Error,
    ast::{Expr, ExprKind, Ident, Relation, Select},
};

use crate::{Result, names::Lookup};

const NAMESPACE: &str = "magic";

#[derive(Clone, Copy)]
pub(crate) enum Magic<'m> {
    All,
    Source(&'m Source),
}

/// A source that a query reads, and a metric that it is read for, to name in errors.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'m> {
    pub(crate) source: &'m Source,
    pub(crate) metric: Option<&'m str>,
}

impl<'m> Magic<'m> {
    /// The magic table that `select` reads, if it reads one.
    pub(crate) fn of(select: &Select, model: &'m Model) -> Result<Option<Self>> {
        match &select.from {
            Some(Relation::Table { name, .. }) => Self::named(name, model),
            _ => Ok(None),
        }
    }

    pub(crate) fn named(name: &[Ident], model: &'m Model) -> Result<Option<Self>> {
        match name {
            [namespace, table] if namespace.text == NAMESPACE => match model.source(&table.text) {
                Some(source) => Ok(Some(Self::Source(source))),
                None if table.text == "all" => Ok(Some(Self::All)),
                None => {
                    let known = model.sources().map(|source| source.name.as_str()).chain(["all"]);
                    Err(Error::unknown("source", &table.text, known).at(table.span))
                }
            },
            _ => Ok(None),
        }
    }

    /// The name after `magic.`.
    pub(crate) fn name(self) -> &'m str {
        match self {
            Self::All => "all",
            Self::Source(source) => &source.name,
        }
    }

    pub(crate) fn relation(self) -> Relation {
        Relation::Table { name: vec![Ident::new(NAMESPACE), Ident::new(self.name())], alias: None }
    }

    pub(crate) fn lookup(self) -> Lookup {
        match self {
            Self::All => Lookup::All,
            Self::Source(_) => Lookup::Source,
        }
    }

    /// The sources that the aggregates among `nodes` read, each once.
    pub(crate) fn readers<'e>(
        self,
        nodes: impl Iterator<Item = &'e Expr>,
        model: &'m Model,
    ) -> Result<Vec<Reader<'m>>> {
        let mut readers: Vec<Reader<'m>> = Vec::new();
        if let Self::Source(source) = self {
            readers.push(Reader { source, metric: None });
        }
        for node in nodes {
            let (sources, metric) = match &node.kind {
                ExprKind::Metric(name) => {
                    let metric = metric(name, model)?;
                    (metric.event_sources.as_slice(), Some(metric.name.as_str()))
                }
                ExprKind::Sourced(name, _) => (std::slice::from_ref(&name.text), None),
                _ => continue,
            };
            for name in sources {
                if readers.iter().any(|reader| reader.source.name == *name) {
                    continue;
                }
                let source = event_source(name, model).map_err(|error| error.at(node.span))?;
                if let Self::Source(own) = self {
                    let message = format!("`{node}` reads `{name}`, not `{}`", own.name);
                    return Err(Error::invalid(message)
                        .at(node.span)
                        .help("select from magic.all"));
                }
                readers.push(Reader { source, metric });
            }
        }
        Ok(readers)
    }
}

pub(crate) fn metric<'m>(name: &Ident, model: &'m Model) -> Result<&'m Metric> {
    model.metric(&name.text).ok_or_else(|| unknown_metric(name, model.metrics()))
}

pub(crate) fn unknown_metric<'m>(name: &Ident, known: impl Iterator<Item = &'m Metric>) -> Error {
    Error::unknown("metric", &name.text, known.map(|metric| metric.name.as_str()))
        .or_help("`noctua list metrics` shows them all")
        .at(name.span)
}

pub(crate) fn event_source<'m>(name: &str, model: &'m Model) -> Result<&'m Source> {
    model.source(name).filter(|source| source.entity().is_none()).ok_or_else(|| {
        Error::unknown("event source", name, model.event_sources().map(|s| s.name.as_str()))
    })
}
