//! What dbt's names mean on Noctua's sources.

use noctua_model::{Field, Member, Metric, Model, Restriction, Rows, Source};
use noctua_sql::{Error, ErrorKind};

use crate::{
    Result,
    term::{Cut, METRIC_TIME, Term, Unit, last_part},
};

/// A model, as one caller may see it.
#[derive(Clone, Copy)]
pub(crate) struct Names<'m> {
    pub(crate) model: &'m Model,
    pub(crate) restriction: &'m Restriction,
}

impl<'m> Names<'m> {
    pub(crate) fn metric(self, name: &str) -> Result<&'m Metric> {
        let is_shown = |metric: &&Metric| !self.restriction.hides_metric(&metric.name);
        self.model.metric(name).filter(is_shown).ok_or_else(|| {
            let known = self.model.metrics().filter(is_shown).map(|metric| metric.name.as_str());
            Error::unknown("metric", name, known).or_help("`noctua list metrics` shows them all")
        })
    }

    /// Every event source that `metrics` read.
    pub(crate) fn sources(self, metrics: &[&Metric]) -> Vec<&'m Source> {
        let mut names: Vec<_> = metrics.iter().flat_map(|metric| &metric.event_sources).collect();
        names.sort();
        names.dedup();
        names.into_iter().filter_map(|name| self.model.source(name)).collect()
    }

    /// Where `path` leads from `source`. A dimension source's own members go by its entity's name.
    pub(crate) fn field(self, source: &'m Source, path: &str) -> Option<Field<'m>> {
        let own = || {
            let (entity, rest) = path.split_once("__")?;
            (source.entity()?.name == entity).then(|| self.model.follow(source, rest))?
        };
        let field = self.model.follow(source, path).or_else(own)?;
        (!self.restriction.hides(source, &field)).then_some(field)
    }

    /// Whether `term` is the time that each of `sources` is aggregated by, under either name.
    pub(crate) fn is_time(self, term: &Term, sources: &[&'m Source]) -> bool {
        let is_its_time = |source: &&'m Source| match (self.field(source, &term.path), &source.rows)
        {
            (Some(Field { hops, member: Member::Dimension(own) }), Rows::Events { time }) => {
                hops.is_empty() && own.definition.expr == time.expr
            }
            _ => false,
        };
        term.path == METRIC_TIME || (!sources.is_empty() && sources.iter().all(is_its_time))
    }

    /// What `name` means if it is spelt in full for all of `sources`.
    pub(crate) fn exact(self, name: &str, sources: &[&'m Source]) -> Option<Term> {
        let is_reached = |term: &Term| {
            let reaches = |source: &&'m Source| self.field(source, &term.path).is_some();
            term.path == METRIC_TIME || (!sources.is_empty() && sources.iter().all(reaches))
        };
        self.readings(name).find(is_reached)
    }

    /// What `name` means for all of `sources`. The start of a path may be left out, if one way to
    /// finish it is shorter than the rest.
    pub(crate) fn term(self, name: &str, sources: &[&'m Source]) -> Result<Term> {
        if let Some(term) = self.exact(name, sources) {
            return Ok(term);
        }
        let shared = self.shared_paths(sources);
        for Term { path, cut } in self.readings(name) {
            let ending = format!("__{path}");
            let mut found: Vec<_> = shared.iter().filter(|path| path.ends_with(&ending)).collect();
            let length = |path: &String| path.matches("__").count();
            let shortest = found.iter().copied().map(length).min();
            found.retain(|path| Some(length(path)) == shortest);
            match found[..] {
                [] => {}
                [path] => return Ok(Term { path: path.clone(), cut }),
                [first, second, ..] => {
                    let message = format!("`{name}` could be `{first}` or `{second}`");
                    return Err(Error::new(ErrorKind::Ambiguous, message).help("write it in full"));
                }
            }
        }
        let reaches = |source: &&&'m Source| self.exact(name, &[**source]).is_some();
        if let (Some(one), Some(other)) =
            (sources.iter().find(reaches), sources.iter().find(|source| !reaches(source)))
        {
            let message = format!("`{}` reaches `{name}`, and `{}` does not", one.name, other.name);
            return Err(Error::invalid(message).help("ask for their metrics in separate requests"));
        }
        Err(self.unknown(name, &shared))
    }

    pub(crate) fn unknown(self, name: &str, known: &[String]) -> Error {
        let path = Term::split(name, self.model).map_or_else(|| name.to_owned(), |term| term.path);
        // A slip in a name with no path is still nearest to the end of one.
        let end = noctua_sql::nearest(&path, known.iter().map(|known| last_part(known)));
        let by_end = known.iter().filter(|known| Some(last_part(known)) == end);
        let by_end = by_end.min_by_key(|known| known.len()).filter(|_| !path.contains("__"));
        let mut error = Error::unknown("dimension", &path, known.iter().map(String::as_str));
        error.help = by_end.map(|known| format!("did you mean `{known}`?")).or(error.help);
        error.or_help("`noctua list dimensions` shows them all")
    }

    /// Gives a time with no cut its own unit, or `usual` if it is `metric_time`.
    pub(crate) fn cut(self, mut term: Term, sources: &[&'m Source], usual: Unit) -> Result<Term> {
        let own = |source: &&'m Source| {
            Unit::of(&self.field(source, &term.path)?.member.definitions().first()?.expr)
        };
        let finest = sources.iter().filter_map(own).max();
        match (&term.cut, finest) {
            (None, _) if term.path == METRIC_TIME => term.cut = Some(Cut::Unit(usual)),
            (None, _) => term.cut = finest.map(Cut::Unit),
            (Some(Cut::Unit(asked)), Some(finest)) if finest > Unit::Microsecond.max(*asked) => {
                let (path, finest) = (&term.path, finest.name());
                return Err(Error::invalid(format!("`{path}` is only known to the {finest}"))
                    .help(format!("use `{path}__{finest}`, or a coarser grain")));
            }
            _ => {}
        }
        Ok(term)
    }

    /// Every path that `source` has, as dbt spells it.
    pub(crate) fn paths(self, source: &'m Source) -> Vec<String> {
        let own = source.known_as.iter().chain(source.entity().map(|entity| &entity.name));
        let prefixed = own.flat_map(|entity| {
            source.dimensions.keys().map(move |name| format!("{entity}__{name}"))
        });
        let fields = self.model.fields(source);
        let mut paths: Vec<_> = fields.iter().map(Field::name).chain(prefixed).collect();
        paths.retain(|path| self.field(source, path).is_some());
        paths.sort();
        paths.dedup();
        paths
    }

    fn shared_paths(self, sources: &[&'m Source]) -> Vec<String> {
        let mut paths = sources.first().map(|first| self.paths(first)).unwrap_or_default();
        paths.retain(|path| sources.iter().all(|source| self.field(source, path).is_some()));
        paths
    }

    /// A dimension may be called `month`, so the whole name comes first.
    fn readings(self, name: &str) -> impl Iterator<Item = Term> {
        [Term::whole(name)].into_iter().chain(Term::split(name, self.model))
    }
}

/// The grain of a bare `metric_time`: what each metric prefers, or else days if its sources can.
pub(crate) fn usual_unit(preferred: Option<Unit>, sources: &[&Source]) -> Unit {
    let finest = Unit::of_sources(sources);
    preferred.unwrap_or(Unit::DAY).max(finest.unwrap_or(Unit::Nanosecond))
}
