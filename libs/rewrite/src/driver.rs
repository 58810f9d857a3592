//! Runs the rules in order.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::{IndexMap, IndexSet};
use noctua_model::{Model, Restriction};
use noctua_selection::{Need, Reading, Settings, Shape, WatermarkSetting};
use noctua_sql::{
    Dialect, Error, Schemas, Span, TableName,
    ast::{Expr, ExprKind, Query, Select, Statement},
};
use noctua_time::{Moment, Written};
use sha2::{Digest, Sha256};

use crate::{
    KeyCheck, Result,
    context::Context,
    key_check::key_check,
    magic::Magic,
    rules::{self, Rule, join_calendars, join_dimensions, policies},
    scan::{Joined, Scan},
};

/// A query, and all that its meaning depends on but the model.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The MinervaSQL.
    pub sql: &'a str,
    /// Names and values. A later one wins, and the query's own `SETTINGS` win over all.
    pub settings: &'a [(String, String)],
    /// The values of `$1`, `$2` and so on.
    pub parameters: &'a [Expr],
    /// The schemas of the tables that it reads, as far as the caller has them.
    pub schemas: &'a Schemas,
    /// The instant that `NOW()` is.
    pub now: Moment,
    /// The instant that `watermark = true` has been found to mean. Until it is known, what the
    /// query needs is worked out with no cut.
    pub watermark: Option<Moment>,
    /// For [`bind`]: what serves each of [`Analysis::needs`]. One with no reading is read live.
    pub readings: &'a [Option<Reading>],
    /// Whether to keep the query as each rule leaves it.
    pub record_steps: bool,
}

impl<'a> Request<'a> {
    /// A query with the default settings, read live.
    pub fn new(sql: &'a str, schemas: &'a Schemas, now: Moment) -> Self {
        Self {
            sql,
            settings: &[],
            parameters: &[],
            schemas,
            now,
            watermark: None,
            readings: &[],
            record_steps: false,
        }
    }
}

/// The result of [`analyze`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// What the query needs.
    Analysis(Analysis),
    /// The tables whose schemas must be added to the request before it is sent again.
    NeedsSchemas(Vec<WantedTable>),
}

/// A table whose schema is missing from a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WantedTable {
    /// The table.
    pub name: TableName,
    /// Where the query names it, if it does.
    pub span: Option<Span>,
}

/// What a query needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Analysis {
    /// One for each scan of an event source.
    pub needs: Vec<Need>,
    /// The shape of each of the needs.
    pub shapes: Vec<Shape>,
    /// For each event source, the metrics that the query names and that read it.
    pub metrics: BTreeMap<String, BTreeSet<String>>,
    /// Every table that [`bind`] will read, if all is read live.
    pub tables: Vec<TableName>,
    /// The settings in force. A watermark that the request resolves is given as a time.
    pub settings: Settings,
    /// The steps so far, if they were asked for.
    pub steps: Vec<Step>,
}

/// A query as one rule left it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// The rule's name.
    pub rule: String,
    /// MinervaSQL that gives the query's rows or, after the last rule, the physical SQL.
    pub sql: String,
}

/// A query that an engine can run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Physical {
    /// The SQL, in the engine's dialect.
    pub sql: String,
    /// The names of the answer's columns. They may repeat, which the engine's cannot.
    pub columns: Vec<String>,
    /// What must find nothing for the answer to be right.
    pub key_checks: Vec<KeyCheck>,
    /// Whether the answer depends on the clock or on chance, and so must not be kept.
    pub is_volatile: bool,
    /// Every step, if they were asked for.
    pub steps: Vec<Step>,
}

/// Finds what a query reads. The thread needs [`noctua_sql::STACK_BYTES`] of stack.
pub fn analyze(model: &Model, request: &Request<'_>) -> Result<Outcome> {
    analyze_for(&Restriction::default(), model, request)
}

/// As [`analyze`], for a caller under policies.
pub fn analyze_for(
    restriction: &Restriction,
    model: &Model,
    request: &Request<'_>,
) -> Result<Outcome> {
    let mut run = Run::start(restriction, model, request)?;
    let metrics = metrics_named(&mut run.statement.query, model)?;
    let mut rules = rules::LOGICAL.iter();
    let mut tables: IndexSet<_> = loop {
        // Rules bring in tables as they go, as when a source is chosen for a query of rows.
        let read = tables_read(&mut run.statement.query, model)?;
        let missing = read.iter().filter(|(name, _)| !request.schemas.contains_key(name));
        let wanted: Vec<_> =
            missing.map(|(name, span)| WantedTable { name: name.clone(), span: *span }).collect();
        match rules.next() {
            _ if !wanted.is_empty() => return Ok(Outcome::NeedsSchemas(wanted)),
            Some(rule) => run.apply(rule)?,
            None => break read.into_keys().collect(),
        }
    };

    let mut needs = Vec::new();
    run.statement.query.each_select::<Error>(&mut |select| {
        let mut joined = Vec::new();
        if let Some(Magic::Source(source)) = Magic::of(select, model)? {
            let scan = Scan::of(select, source, &run.cx)?;
            joined.extend(scan.joins.iter().map(|join| join.source()));
            needs.extend(scan.need(select));
        }
        for node in select.nodes() {
            if let ExprKind::Period(grain, _) = &node.kind {
                joined.push(join_calendars::calendar_grain(grain, model)?.0);
            }
        }
        tables.extend(joined.into_iter().flat_map(|source| source.origin.tables()).cloned());
        Ok(())
    })?;
    let (tables, steps) = (Vec::from_iter(tables), run.steps.unwrap_or_default());
    let shapes = needs.iter().map(Shape::of).collect();
    Ok(Outcome::Analysis(Analysis {
        needs,
        shapes,
        metrics,
        tables,
        settings: run.settings,
        steps,
    }))
}

/// A short name that queries share if they differ only in literals, letter case and layout.
pub fn fingerprint(sql: &str) -> String {
    Sha256::digest(noctua_sql::outline(sql))[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Turns a query into physical SQL. The request must hold the schema of each of
/// [`Analysis::tables`] and of each dataset that is read, and the thread needs
/// [`noctua_sql::STACK_BYTES`] of stack.
pub fn bind(model: &Model, request: &Request<'_>, dialect: Dialect) -> Result<Physical> {
    bind_for(&Restriction::default(), model, request, dialect)
}

/// As [`bind`], for a caller under policies.
pub fn bind_for(
    restriction: &Restriction,
    model: &Model,
    request: &Request<'_>,
    dialect: Dialect,
) -> Result<Physical> {
    let mut run = Run::start(restriction, model, request)?;
    rules::LOGICAL.iter().try_for_each(|rule| run.apply(rule))?;
    policies::check_zone(&mut run.statement.query, &run.cx)?;

    let mut joined = Joined::new();
    join_dimensions::join_dimensions(
        &mut run.statement.query,
        request.readings,
        &mut joined,
        &run.cx,
    )?;
    run.record("join_dimensions");
    join_calendars::join_calendars(&mut run.statement.query, &mut joined, &run.cx)?;
    run.record("join_calendars");

    let mut physical = physical(run.statement.query, joined, dialect, &run.cx)?;
    if let Some(steps) = run.steps {
        physical.steps = steps;
        physical.steps.push(Step { rule: "bind".to_owned(), sql: physical.sql.clone() });
    }
    Ok(physical)
}

/// Binds a query that reads only lake tables, among them those of `joined`.
pub(crate) fn physical<'m>(
    mut query: Query,
    joined: Joined<'m>,
    dialect: Dialect,
    cx: &Context<'m>,
) -> Result<Physical> {
    let unproven = joined.into_values().filter(|s| s.entity().is_some_and(|e| !e.assume_unique));
    let key_checks = unproven.filter_map(|source| key_check(source, cx, dialect).transpose());
    let key_checks = key_checks.collect::<Result<_>>()?;
    let items = &query.first_select_mut().items;
    let columns = items.iter().map(|item| item.alias().unwrap_or_default().to_owned()).collect();
    rules::bind::bind_in(dialect, &mut query, cx)?;
    let (sql, is_volatile) = (dialect.print(&query), cx.volatile.get());
    Ok(Physical { sql, columns, key_checks, is_volatile, steps: Vec::new() })
}

/// A query on its way through the rules.
struct Run<'m> {
    cx: Context<'m>,
    statement: Statement,
    settings: Settings,
    steps: Option<Vec<Step>>,
}

impl<'m> Run<'m> {
    fn start(
        restriction: &'m Restriction,
        model: &'m Model,
        request: &Request<'m>,
    ) -> Result<Self> {
        let parameters =
            (1..).map(|number: usize| number.to_string()).zip(request.parameters.iter().cloned());
        let mut statement = noctua_sql::parse_with(request.sql, &parameters.collect())?;
        let mut settings = Settings::resolve(request.settings, &statement.settings)?;
        if let (WatermarkSetting::Oldest, Some(found)) = (settings.watermark, request.watermark) {
            settings.watermark = WatermarkSetting::At(Written::Instant(found));
        }
        let mut cx = Context::new(model, request.schemas).in_zone(settings.time_zone);
        cx.now = request.now;
        if let WatermarkSetting::At(cut) = settings.watermark {
            cx.watermark = Some(cut);
        }
        if restriction.applies() {
            cx.restriction = Some(restriction);
            policies::guard(&mut statement.query, restriction, &cx)?;
        }
        Ok(Self { cx, statement, settings, steps: request.record_steps.then(Vec::new) })
    }

    fn apply(&mut self, rule: &Rule) -> Result<()> {
        if rule.name == policies::NAME && self.cx.restriction.is_none() {
            return Ok(());
        }
        (rule.apply)(&mut self.statement.query, &self.cx)?;
        self.record(rule.name);
        Ok(())
    }

    fn record(&mut self, rule: &str) {
        if let Some(steps) = &mut self.steps {
            steps.push(Step { rule: rule.to_owned(), sql: self.statement.to_string() });
        }
    }
}

fn metrics_named(query: &mut Query, model: &Model) -> Result<BTreeMap<String, BTreeSet<String>>> {
    let mut named = BTreeMap::<_, BTreeSet<_>>::new();
    query.each_select::<Error>(&mut |select| {
        for node in select.nodes() {
            let ExprKind::Metric(name) = &node.kind else { continue };
            for source in model.metric(&name.text).iter().flat_map(|metric| &metric.event_sources) {
                named.entry(source.clone()).or_default().insert(name.text.clone());
            }
        }
        Ok(())
    })?;
    Ok(named)
}

type Tables = IndexMap<TableName, Option<Span>>;

/// The tables that `query` reads as it stands, joins aside.
fn tables_read(query: &mut Query, model: &Model) -> Result<Tables> {
    let mut tables = Tables::new();
    query.each_select(&mut |select: &mut Select| {
        if let Some(magic) = Magic::of(select, model)? {
            let followers = select.nodes().filter_map(|node| match &node.kind {
                ExprKind::Followed(followed) => model.source(&followed.source.text),
                _ => None,
            });
            let readers = magic.readers(select.nodes(), model)?;
            for source in readers.iter().map(|reader| reader.source).chain(followers) {
                source
                    .origin
                    .tables()
                    .iter()
                    .for_each(|table| _ = tables.entry(table.clone()).or_default());
            }
            return Ok(());
        }
        for (name, _) in select.from.iter().flat_map(|from| from.tables()) {
            if let (None, Some(table)) = (Magic::named(name, model)?, TableName::from_parts(name)) {
                tables.entry(table).or_insert(name.iter().map(|part| part.span).reduce(Span::to));
            }
        }
        Ok::<_, Error>(())
    })?;
    Ok(tables)
}
