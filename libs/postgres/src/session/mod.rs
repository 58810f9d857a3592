//! One user's session: the order of messages, and what follows a failure.

mod commands;
mod extended;
mod queries;
mod store;
mod transaction;
mod variables;

use std::collections::BTreeMap;

use pgwire::messages::PgWireFrontendMessage as Message;
use pgwire::messages::response::{ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::ParameterStatus;
use tokio::time::{Instant, timeout_at};
pub(crate) use variables::Variables;

use self::store::{Portal, Prepared, Store};
use self::transaction::Transaction;
use crate::failure::{Failure, Result, state};
use crate::gateway::Gateway;
use crate::statement::{self, Command, Statement};
use crate::values::Formats;
use crate::wire::Outgoing;

/// Where the conversation is.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// The client has been told that the session is ready.
    Idle,
    /// It will be told so after this message.
    Ending,
    /// It is sending the messages of an extended query.
    Extended,
    /// One of those failed, so the rest are ignored until Sync.
    Skipping,
}

pub(crate) struct Session<'a> {
    gateway: Gateway,
    outgoing: &'a mut Outgoing,
    database: String,
    pid: i32,
    phase: Phase,
    transaction: Transaction,
    store: Store,
    /// The variables as the client last heard of them.
    reported: Option<Variables>,
    /// When the statement's first message came, from which its timeout counts.
    began: Option<Instant>,
}

impl<'a> Session<'a> {
    pub(crate) fn new(
        gateway: Gateway,
        parameters: &BTreeMap<String, String>,
        pid: i32,
        outgoing: &'a mut Outgoing,
    ) -> Result<Self> {
        let variables = Variables::starting(parameters)?;
        Ok(Self {
            gateway,
            outgoing,
            database: parameters
                .get("database")
                .map_or(variables.user(), String::as_str)
                .to_owned(),
            pid,
            phase: Phase::Idle,
            transaction: Transaction::new(variables),
            store: Store::default(),
            reported: None,
            began: None,
        })
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.phase == Phase::Idle
    }

    /// Acts on a message. This may be dropped at any wait, and `conclude` must follow either way.
    pub(crate) async fn handle(&mut self, message: Message, executes_next: bool) -> Result<()> {
        match message {
            Message::Sync(_) => {
                self.phase = Phase::Ending;
                Ok(())
            }
            _ if self.phase == Phase::Skipping => Ok(()),
            Message::Flush(_) => self.outgoing.flush().await,
            Message::Query(query) => {
                self.phase = Phase::Ending;
                self.simple_query(&query.query).await
            }
            message => {
                self.phase = Phase::Extended;
                within(self.deadline(), self.extended(message, executes_next)).await
            }
        }
    }

    /// Tells the client how its message went. A failure here ends the connection.
    pub(crate) async fn conclude(&mut self, outcome: Result<()>) -> Result<()> {
        if let Err(failure) = outcome {
            self.transaction.fail();
            self.outgoing.send(failure.error())?;
            if self.phase != Phase::Ending {
                self.phase = Phase::Skipping;
                return self.outgoing.flush().await;
            }
        }
        if self.phase == Phase::Ending { self.ready().await } else { self.outgoing.drain().await }
    }

    pub(crate) async fn ready(&mut self) -> Result<()> {
        if !self.transaction.is_open() {
            self.end_transaction(true);
        }
        let variables = self.transaction.variables();
        for (name, value) in variables.news(self.reported.as_ref()) {
            self.outgoing.send(ParameterStatus::new(name.to_owned(), value))?;
        }
        self.reported = Some(variables.clone());
        self.outgoing.send(ReadyForQuery::new(self.transaction.status))?;
        (self.phase, self.began) = (Phase::Idle, None);
        self.outgoing.flush().await
    }

    async fn simple_query(&mut self, message: &str) -> Result<()> {
        self.store.deallocate("");
        self.store.portals.remove("");
        for statement in statement::read_all(message)? {
            let prepared = Prepared::new(statement, Vec::new(), 0);
            let mut portal = Portal::new(prepared, Vec::new(), Formats::default());
            let deadline = self.deadline();
            let run = async {
                if let Some(columns) = self.describe_portal(&mut portal, true).await? {
                    self.send_description(&columns, &Formats::default())?;
                }
                self.execute(&mut portal, None).await?;
                self.outgoing.drain().await
            };
            within(deadline, run).await?;
        }
        Ok(())
    }

    fn deadline(&mut self) -> Option<Instant> {
        let began = *self.began.get_or_insert_with(Instant::now);
        began.checked_add(self.transaction.variables().timeout()?)
    }

    fn end_transaction(&mut self, commits: bool) {
        self.transaction.end(commits);
        self.store.end_transaction();
    }

    /// A failed transaction takes only what ends it.
    fn allow(&self, statement: &Statement) -> Result<()> {
        match statement {
            Statement::Empty | Statement::Command(Command::End { .. } | Command::RollbackTo(_)) => {
                Ok(())
            }
            _ if self.transaction.status == TransactionStatus::Error => {
                let message = "current transaction is aborted, commands ignored until end of transaction block";
                Err(Failure::new(state::IN_FAILED_TRANSACTION, message))
            }
            _ => Ok(()),
        }
    }
}

async fn within(deadline: Option<Instant>, work: impl Future<Output = Result<()>>) -> Result<()> {
    let Some(deadline) = deadline else { return work.await };
    timeout_at(deadline, work).await.map_err(|_| {
        Failure::new(state::QUERY_CANCELED, "canceling statement due to statement timeout")
    })?
}
