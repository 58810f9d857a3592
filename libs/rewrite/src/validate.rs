//! Checks a model against its tables, by rewriting a query on each thing that it defines.

use std::collections::{HashMap, HashSet};

use noctua_model::{
    Dataset, Definition, Fault, Member, Metric, Model, Place, Policy, Role, Source,
};
use noctua_sql::{
    Error, Schemas, Type,
    ast::{Expr, ExprKind, Ident, Item, Query, Select},
};

use crate::{
    Result,
    context::Context,
    datasets,
    joins::Binder,
    magic::Magic,
    rules::{self, bind::Ty},
};

/// Finds the faults that need the tables to be found: unknown columns, ambiguous paths, cycles
/// among dimensions, and types that do not fit. The thread needs [`noctua_sql::STACK_BYTES`] of stack.
pub fn validate(model: &Model, schemas: &Schemas) -> Vec<Fault> {
    let mut check =
        Check { model, schemas, faults: Vec::new(), dataset_faults: 0, seen: HashSet::new() };
    let readable: Vec<_> = model.sources().filter(|source| check.table(source)).collect();
    // What others are built on goes first, so that a fault is reported where it is.
    let (dimension_sources, event_sources): (Vec<_>, Vec<_>) =
        readable.iter().partition(|source| source.entity().is_some());
    for source in dimension_sources.into_iter().chain(event_sources) {
        check.source(source);
    }
    for source in readable {
        source.roles.values().for_each(|role| check.join(source, role));
    }
    let mut checked = HashSet::new();
    model.metrics().for_each(|metric| check.metric(metric, &mut checked));
    model.datasets().for_each(|dataset| check.dataset(dataset));
    model.policies().for_each(|policy| check.policy(policy));
    check.faults.sort();
    check.faults
}

/// The type of each metric and dimension, by name. One that does not fit the tables has none.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Types {
    /// Those of the metrics.
    pub metrics: HashMap<String, Type>,
    /// Those of the dimensions, each as the first event source that reaches it has it.
    pub dimensions: HashMap<String, Type>,
}

/// Works out the types of all that the model's catalogue lists. The thread needs
/// [`noctua_sql::STACK_BYTES`] of stack.
pub fn types(model: &Model, schemas: &Schemas) -> Types {
    let typed = |name: String, value, magic| {
        Some((name, rewrite(value, magic, &Context::new(model, schemas)).ok()??))
    };
    let catalogue = model.catalogue();
    let metrics = catalogue.metrics.into_iter().filter_map(|metric| {
        let value = ExprKind::Metric(Ident::new(&metric.name)).at(Default::default());
        typed(metric.name, value, Magic::All).map(|(name, ty)| match ty {
            // A total has more digits than what it adds up.
            Type::Decimal { scale, .. } => (name, Type::Decimal { precision: 38, scale }),
            ty => (name, ty),
        })
    });
    let dimensions = catalogue.dimensions.into_iter().filter_map(|dimension| {
        let source = model.source(dimension.event_sources.first()?)?;
        typed(dimension.name.clone(), Expr::column(&dimension.name), Magic::Source(source))
    });
    Types { metrics: metrics.collect(), dimensions: dimensions.collect() }
}

struct Check<'m> {
    model: &'m Model,
    schemas: &'m Schemas,
    faults: Vec<Fault>,
    /// How many of those are datasets'.
    dataset_faults: usize,
    /// The causes that a definition would inherit by using one that has been blamed for them.
    seen: HashSet<String>,
}

impl<'m> Check<'m> {
    fn context(&self) -> Context<'m> {
        Context::new(self.model, self.schemas)
    }

    fn blame(&mut self, place: &Place, subject: &str, error: Error) {
        self.faults.push(place.fault(format!("{error}, in {subject}"), error.help));
        self.seen.insert(error.message);
    }

    /// Blames `expr` for its own fault, but not for one that it has from a definition it uses.
    fn blame_once(&mut self, place: &Place, expr: &Expr, subject: &str, error: Error) {
        let is_named =
            |node: &Expr| node.kind.is_name() && error.message.contains(&format!("`{node}`"));
        if !self.seen.contains(&error.message) || expr.nodes().any(is_named) {
            self.blame(place, subject, error);
        }
    }

    fn table(&mut self, source: &'m Source) -> bool {
        let missing = self.context().columns(source).err();
        missing
            .map(|error| self.blame(&source.place, &format!("source `{}`", source.name), error))
            .is_none()
    }

    fn source(&mut self, source: &'m Source) {
        let identity = match &source.rows {
            noctua_model::Rows::Events { time } => Member::Time(time),
            noctua_model::Rows::Entities(entity) => Member::Key(entity),
        };
        let roles = source.roles.values().map(Member::Role);
        let validity = source.entity().into_iter().flat_map(|e| [&e.valid_from, &e.valid_to]);
        for member in [identity]
            .into_iter()
            .chain(validity.flatten().map(Member::Validity))
            .chain(roles)
            .chain(source.dimensions.values().map(Member::Dimension))
        {
            let (subject, outcome) = match member {
                Member::Time(_) => ("the time".to_owned(), self.check_time(source, member)),
                Member::Validity(_) => ("the validity".to_owned(), self.check_time(source, member)),
                Member::Key(_) => ("the key".to_owned(), self.key_types(source, member).map(drop)),
                Member::Role(role) => {
                    (format!("role `{}`", role.name), self.key_types(source, member).map(drop))
                }
                Member::Dimension(dimension) => {
                    let value = Expr::column(&dimension.name);
                    (
                        format!("dimension `{}`", dimension.name),
                        self.rewrite(value, Magic::Source(source)),
                    )
                }
            };
            // Every query on an event source meets a fault in its time.
            let is_inherited = |error: &Error| {
                !matches!(member, Member::Time(_))
                    && self.context().time(source).is_err_and(|of_time| of_time == *error)
            };
            if let Some(error) = outcome.err().filter(|error| !is_inherited(error)) {
                let definitions = member.definitions();
                let subject = format!("{subject} of `{}`", source.name);
                self.blame_once(&definitions[0].place, &definitions[0].expr, &subject, error);
            }
        }
    }

    fn check_time(&self, source: &'m Source, time: Member<'m>) -> Result<()> {
        match self.key_types(source, time)?[..] {
            [Some(ty)] if !ty.is_temporal() => Err(Error::invalid(format!(
                "`{}` is {ty}, not a date or a timestamp",
                time.definitions()[0].expr
            ))
            .help("convert it with CAST or TO_TIMESTAMP, or load the column with --types")),
            _ => Ok(()),
        }
    }

    /// The types of a member that is worked out from the source's own table.
    fn key_types(&self, source: &'m Source, member: Member<'m>) -> Result<Vec<Ty>> {
        let cx = self.context();
        cx.types(source, Binder::new(&cx, source).values(member)?)
    }

    fn join(&mut self, source: &'m Source, role: &'m Role) {
        let Ok(ours) = self.key_types(source, Member::Role(role)) else { return };
        for other in self.model.describing(&role.entity) {
            let theirs = other.entity().and_then(|e| self.key_types(other, Member::Key(e)).ok());
            for (ours, theirs) in ours.iter().zip(theirs.unwrap_or_default()) {
                if let Err(error) = rules::bind::common(*ours, theirs) {
                    let [ours, theirs] = [*ours, theirs].map(|ty| ty.unwrap_or(Type::Other));
                    let message = format!(
                        "the key of role `{}` is {ours}, and that of `{}` is {theirs}",
                        role.name, other.name,
                    );
                    self.faults.push(role.place.fault(message, error.help));
                    self.seen.insert(error.message);
                }
            }
        }
    }

    fn metric(&mut self, metric: &'m Metric, checked: &mut HashSet<&'m str>) {
        if !checked.insert(&metric.name) {
            return;
        }
        let definition = &metric.definition;
        for node in definition.expr.nodes() {
            if let ExprKind::Metric(name) = &node.kind {
                self.model
                    .metric(&name.text)
                    .into_iter()
                    .for_each(|part| self.metric(part, checked));
            }
        }
        let value = ExprKind::Metric(Ident::new(&metric.name)).at(Default::default());
        if let Err(error) = self.rewrite(value, Magic::All) {
            let subject = format!("metric `{}`", metric.name);
            self.blame_once(&definition.place, &definition.expr, &subject, error);
        }
    }

    fn dataset(&mut self, dataset: &'m Dataset) {
        // Reading the model has told of a source or a metric that is unknown or faulty.
        let is_known = |listed: &Definition| match &listed.expr.kind {
            ExprKind::Metric(name) => self.model.metric(&name.text).is_some(),
            _ => true,
        };
        let is_of_events = self.model.source(&dataset.source).is_some_and(|s| s.entity().is_none());
        if !is_of_events || !dataset.metrics.iter().all(is_known) {
            return;
        }
        let cx = self.context().in_zone(dataset.zone);
        let Err(error) =
            datasets::declared(dataset, &cx).and_then(|held| datasets::designed(held, &cx))
        else {
            return;
        };
        let mut listed = dataset.dimensions.iter().chain(&dataset.metrics);
        let named = listed.find(|listed| error.message.contains(&format!("`{}`", listed.expr)));
        // A dataset is built on everything else, and has whatever faults that has.
        if named.is_some() || self.faults.len() == self.dataset_faults {
            self.dataset_faults += 1;
            let place = named.map_or(&dataset.place, |listed| &listed.place);
            self.blame(place, &format!("dataset `{}`", dataset.name), error);
        }
    }

    fn policy(&mut self, policy: &'m Policy) {
        for (source, condition, place) in policy.conditions() {
            let Some(source) = self.model.source(source) else { continue };
            let cx = self.context();
            let checked =
                rules::policies::spelt(condition.clone(), source, &cx).and_then(|spelt| {
                    self.rewrite(Expr::form("NOT a", [spelt]), Magic::Source(source))
                });
            if let Err(error) = checked {
                self.blame_once(place, &condition, &format!("policy `{}`", policy.name), error);
            }
        }
    }

    fn rewrite(&self, value: Expr, magic: Magic<'m>) -> Result<()> {
        rewrite(value, magic, &self.context()).map(drop)
    }
}

/// Takes a query for `value` through every rule, and gives its type.
fn rewrite<'m>(value: Expr, magic: Magic<'m>, cx: &Context<'m>) -> Result<Ty> {
    let mut items = vec![Item::named(value, "value")];
    if let Magic::All = magic {
        // Windows need time to be grouped by.
        items.push(Item::named(Expr::column("metric_time__day"), "day"));
    }
    let mut query = Query::from(Select::of(items, magic.relation()));
    Ok(rules::live(&mut query, cx)?[0])
}
