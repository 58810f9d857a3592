//! Runs the rules in order.

use indexmap::{IndexMap, IndexSet};
use noctua_model::Model;
use noctua_sql::{
    Dialect, Schemas, Span, TableName,
    ast::{Query, Relation, Select, Statement},
};

use crate::{
    KeyCheck, Result, Settings,
    context::Context,
    joins::Binder,
    key_check::key_check,
    magic::Magic,
    rules::{self, Rule},
};

/// A query, and all that its meaning depends on but the model.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The MinervaSQL.
    pub sql: &'a str,
    /// Names and values. A later one wins, and the query's own `SETTINGS` win over all.
    pub settings: &'a [(String, String)],
    /// The schemas of the tables that it reads, as far as the caller has them.
    pub schemas: &'a Schemas,
    /// Whether to keep the query as each rule leaves it.
    pub record_steps: bool,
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
    /// Every table that [`bind`] will read.
    pub tables: Vec<TableName>,
    /// The settings in force.
    pub settings: Settings,
    /// The steps so far, if they were asked for.
    pub steps: Vec<Step>,
}

/// One scan of an event source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Need {
    /// The event source's name.
    pub event_source: String,
    /// Its table.
    pub table: TableName,
    /// The tables that it joins.
    pub dimension_tables: Vec<TableName>,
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
    /// Every step, if they were asked for.
    pub steps: Vec<Step>,
}

/// Finds what a query reads. The thread needs [`noctua_sql::STACK_BYTES`] of stack.
pub fn analyze(model: &Model, request: &Request<'_>) -> Result<Outcome> {
    let mut run = Run::start(model, request)?;
    for rule in rules::LOGICAL {
        // Rules bring in tables as they go, as when a source is chosen for a query of rows.
        let mut wanted = tables_read(&mut run.statement.query, model)?;
        wanted.retain(|name, _| !request.schemas.contains_key(name));
        if !wanted.is_empty() {
            let wanted = wanted.into_iter().map(|(name, span)| WantedTable { name, span });
            return Ok(Outcome::NeedsSchemas(wanted.collect()));
        }
        run.apply(rule)?;
    }

    let query = &mut run.statement.query;
    let mut tables: IndexSet<_> = tables_read(query, model)?.into_keys().collect();
    let mut needs = Vec::new();
    query.each_select(&mut |select| {
        let Some(Magic::Source(source)) = Magic::of(select, model)? else { return Ok(()) };
        let joins = Binder::new(&run.cx, source).select(select)?;
        let joined: IndexSet<_> = joins.iter().map(|join| join.source().table.clone()).collect();
        tables.extend(joined.iter().cloned());
        if source.entity().is_none() {
            let (event_source, table) = (source.name.clone(), source.table.clone());
            needs.push(Need { event_source, table, dimension_tables: Vec::from_iter(joined) });
        }
        Ok(())
    })?;
    let (tables, steps) = (Vec::from_iter(tables), run.steps.unwrap_or_default());
    Ok(Outcome::Analysis(Analysis { needs, tables, settings: run.settings, steps }))
}

/// Turns a query into physical SQL. The request must hold the schema of each of
/// [`Analysis::tables`], and the thread needs [`noctua_sql::STACK_BYTES`] of stack.
pub fn bind(model: &Model, request: &Request<'_>, dialect: Dialect) -> Result<Physical> {
    let mut run = Run::start(model, request)?;
    rules::LOGICAL.iter().try_for_each(|rule| run.apply(rule))?;

    let joined = rules::join_dimensions::join_dimensions(&mut run.statement.query, &run.cx)?;
    run.record("join_dimensions", Statement::to_string);
    let unproven = joined.into_iter().filter(|s| s.entity().is_some_and(|e| !e.assume_unique));
    let key_checks = unproven.filter_map(|source| key_check(source, &run.cx, dialect).transpose());
    let key_checks = key_checks.collect::<Result<_>>()?;

    let items = &run.statement.query.first_select_mut().items;
    let columns = items.iter().map(|item| item.alias().unwrap_or_default().to_owned()).collect();
    rules::bind::bind(&mut run.statement.query, &run.cx)?;
    let sql = dialect.print(&run.statement.query);
    run.record("bind", |_| sql.clone());
    Ok(Physical { sql, columns, key_checks, steps: run.steps.unwrap_or_default() })
}

/// A query on its way through the rules.
struct Run<'m> {
    cx: Context<'m>,
    statement: Statement,
    settings: Settings,
    steps: Option<Vec<Step>>,
}

impl<'m> Run<'m> {
    fn start(model: &'m Model, request: &Request<'m>) -> Result<Self> {
        let statement = noctua_sql::parse(request.sql)?;
        let settings = Settings::resolve(request.settings, &statement.settings)?;
        let cx = Context::new(model, request.schemas);
        Ok(Self { cx, statement, settings, steps: request.record_steps.then(Vec::new) })
    }

    fn apply(&mut self, rule: &Rule) -> Result<()> {
        (rule.apply)(&mut self.statement.query, &self.cx)?;
        self.record(rule.name, Statement::to_string);
        Ok(())
    }

    fn record(&mut self, rule: &str, print: impl FnOnce(&Statement) -> String) {
        if let Some(steps) = &mut self.steps {
            steps.push(Step { rule: rule.to_owned(), sql: print(&self.statement) });
        }
    }
}

type Tables = IndexMap<TableName, Option<Span>>;

/// The tables that `query` reads as it stands, joins aside.
fn tables_read(query: &mut Query, model: &Model) -> Result<Tables> {
    let mut tables = Tables::new();
    query.each_select(&mut |select: &mut Select| {
        if let Some(magic) = Magic::of(select, model)? {
            for reader in magic.readers(select.nodes(), model)? {
                tables.entry(reader.source.table.clone()).or_default();
            }
            return Ok(());
        }
        select.from.iter().try_for_each(|from| add_lake_tables(from, model, &mut tables))
    })?;
    Ok(tables)
}

fn add_lake_tables(relation: &Relation, model: &Model, tables: &mut Tables) -> Result<()> {
    match relation {
        Relation::Table { name, .. } => {
            if let (None, Some(table)) = (Magic::named(name, model)?, TableName::from_parts(name)) {
                let span = name.iter().map(|part| part.span).reduce(Span::to);
                tables.entry(table).or_insert(span);
            }
        }
        Relation::Join(join) => {
            add_lake_tables(&join.left, model, tables)?;
            add_lake_tables(&join.right, model, tables)?;
        }
        Relation::Subquery { .. } => {}
    }
    Ok(())
}
