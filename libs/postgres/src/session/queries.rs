//! Describing and running a portal.

use noctua_api::v1::{self, value::Kind};
use pgwire::messages::extendedquery::PortalSuspended;
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse};

use super::Session;
use super::store::Portal;
use crate::catalog::{self, Facts};
use crate::failure::{Failure, Result};
use crate::gateway::Answer;
use crate::statement::{Query, Statement};
use crate::values::{Column, Formats, Type, data_row, row_description};

impl Session<'_> {
    /// The columns of its rows, if it gives any. When the rows are sure to be asked for, it
    /// `starts` the query and reads the answer's header, which spares planning it twice.
    pub(super) async fn describe_portal(
        &mut self,
        portal: &mut Portal,
        starts: bool,
    ) -> Result<Option<Vec<Column>>> {
        self.allow(&portal.prepared.statement)?;
        Ok(match (&portal.prepared.statement, &portal.answer) {
            (_, Some(answer)) => Some(answer.columns.clone()),
            (Statement::Query(query), None) if starts => {
                let answer = self.start(query, &portal.parameters).await?;
                Some(portal.answer.insert(answer).columns.clone())
            }
            (Statement::Query(query), None) => Some(self.columns(query, &portal.parameters).await?),
            (Statement::Fetch { cursor, .. }, None) => {
                let mut held = self.store.take_portal(cursor)?;
                let columns = self.started(&mut held).await?.columns.clone();
                self.store.open(cursor.clone(), held)?;
                Some(columns)
            }
            (Statement::Empty | Statement::Command(_), None) => None,
        })
    }

    pub(super) fn send_description(&mut self, columns: &[Column], formats: &Formats) -> Result<()> {
        self.outgoing.send(row_description(columns, formats)?)
    }

    /// Runs it to its end, or until it has given `limit` rows.
    pub(super) async fn execute(&mut self, portal: &mut Portal, limit: Option<u64>) -> Result<()> {
        let (prepared, formats) = (portal.prepared.clone(), portal.formats.clone());
        self.allow(&prepared.statement)?;
        let tag = match &prepared.statement {
            Statement::Empty => return self.outgoing.send(EmptyQueryResponse::new()),
            Statement::Command(command) => {
                Some(self.command(command, &portal.parameters).await?.to_owned())
            }
            Statement::Query(query) => match self.send_rows(portal, &formats, limit).await? {
                sent if Some(sent) == limit => None,
                _ if matches!(query, Query::Show(_)) => Some("SHOW".to_owned()),
                sent => Some(format!("SELECT {sent}")),
            },
            Statement::Fetch { cursor, count } => {
                let mut held = self.store.take_portal(cursor)?;
                let sent = self.send_rows(&mut held, &formats, *count).await?;
                self.store.open(cursor.clone(), held)?;
                Some(format!("FETCH {sent}"))
            }
        };
        self.began = None;
        match tag {
            Some(tag) => self.outgoing.send(CommandComplete::new(tag)),
            None => self.outgoing.send(PortalSuspended::new()),
        }
    }

    async fn send_rows(
        &mut self,
        portal: &mut Portal,
        formats: &Formats,
        limit: Option<u64>,
    ) -> Result<u64> {
        let answer = self.started(portal).await?;
        formats.cover(answer.columns.len())?;
        let (zone, mut sent) = (self.transaction.variables().zone(), 0);
        while Some(sent) != limit
            && let Some(row) = answer.next().await?
        {
            self.outgoing.send(data_row(row, &answer.columns, formats, zone)?)?;
            self.outgoing.drain().await?;
            sent += 1;
        }
        Ok(sent)
    }

    /// Its answer, with the columns that the client expects.
    async fn started<'p>(&mut self, portal: &'p mut Portal) -> Result<&'p mut Answer> {
        let answer = match (portal.answer.take(), &portal.prepared.statement) {
            (Some(answer), _) => answer,
            (None, Statement::Query(query)) => {
                let mut answer = self.start(query, &portal.parameters).await?;
                if let Some(told) = portal.prepared.told() {
                    // A column with no alias is named by its SQL, parameters' values and all.
                    let names = |columns: &[Column]| {
                        Vec::from_iter(
                            columns
                                .iter()
                                .map(|it| portal.parameters.is_empty().then(|| it.name.clone())),
                        )
                    };
                    let is_alike = names(&told) == names(&answer.columns);
                    answer.columns = is_alike.then_some(told).ok_or_else(Failure::stale_plan)?;
                }
                answer
            }
            (None, _) => return Err(Failure::unsupported("this cursor's statement gives no rows")),
        };
        Ok(portal.answer.insert(answer))
    }

    pub(super) async fn start(
        &mut self,
        query: &Query,
        parameters: &[v1::Value],
    ) -> Result<Answer> {
        let variables = self.transaction.variables();
        let row = |texts: &[&str]| {
            let value = |text: &&str| v1::Value { kind: Some(Kind::Text((*text).to_owned())) };
            v1::Row { values: texts.iter().map(value).collect() }
        };
        match query {
            Query::Data(sql) => {
                self.gateway.query(sql, variables.settings(), parameters.to_vec()).await
            }
            Query::Probe => {
                let columns =
                    self.gateway.offered().await?.into_iter().map(|offered| offered.column);
                Ok(Answer::of(columns.collect(), Vec::new()))
            }
            Query::Catalog { sql, reads_columns } => {
                let facts = self.facts(*reads_columns, parameters).await?;
                let (answer, changes) = catalog::answer(sql.clone(), facts).await?;
                for change in changes {
                    self.transaction.set(&change.name, change.value.as_deref(), change.is_local)?;
                }
                Ok(answer)
            }
            Query::Show(Some(name)) => {
                let (name, value) = variables.get(name)?;
                Ok(Answer::of(vec![Column::new(name, Type::Text)], vec![row(&[value])]))
            }
            Query::Show(None) => {
                let columns =
                    ["name", "setting", "description"].map(|name| Column::new(name, Type::Text));
                let rows = variables.all().map(|(name, value)| row(&[name, value, ""]));
                Ok(Answer::of(columns.into(), rows.collect()))
            }
        }
    }

    async fn columns(&mut self, query: &Query, parameters: &[v1::Value]) -> Result<Vec<Column>> {
        match query {
            Query::Data(sql) => {
                let settings = self.transaction.variables().settings();
                self.gateway.describe(sql, settings, parameters.to_vec()).await
            }
            Query::Catalog { sql, .. } => {
                let facts = self.facts(false, parameters).await?;
                catalog::describe(sql.clone(), facts).await
            }
            Query::Probe | Query::Show(_) => Ok(self.start(query, parameters).await?.columns),
        }
    }

    async fn facts(&mut self, with_columns: bool, parameters: &[v1::Value]) -> Result<Facts> {
        Ok(Facts {
            offered: if with_columns { self.gateway.offered().await? } else { Vec::new() },
            variables: self.transaction.variables().clone(),
            database: self.database.clone(),
            pid: self.pid,
            parameters: parameters.to_vec(),
        })
    }
}
