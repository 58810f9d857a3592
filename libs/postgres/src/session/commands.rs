//! Runs the statements that change the session.

use noctua_api::v1;
use pgwire::messages::response::TransactionStatus;

use super::Session;
use super::store::{Portal, Prepared, Store};
use crate::failure::{Failure, Result, state};
use crate::statement::{Command, Statement};
use crate::values::Formats;

impl Session<'_> {
    /// Gives the tag with which it completes.
    pub(super) async fn command(
        &mut self,
        command: &Command,
        parameters: &[v1::Value],
    ) -> Result<&'static str> {
        match command {
            Command::Set { name, value, is_local } => {
                self.transaction.set(name, value.as_deref(), *is_local).map(|()| "SET")
            }
            Command::Reset(Some(name)) => self.transaction.set(name, None, false).map(|()| "RESET"),
            Command::Reset(None) => {
                self.transaction.reset_all();
                Ok("RESET")
            }
            Command::SetTransaction { wants_snapshot } => {
                self.isolate(*wants_snapshot).map(|()| "SET")
            }
            Command::Begin { wants_snapshot } => {
                if self.transaction.is_open() {
                    self.warn(
                        state::ACTIVE_TRANSACTION,
                        "there is already a transaction in progress",
                    )?;
                }
                self.transaction.status = TransactionStatus::Transaction;
                self.isolate(*wants_snapshot).map(|()| "BEGIN")
            }
            Command::End { commits, chains } => self.end(*commits, *chains),
            Command::Savepoint(name) => self.transaction.save(name).map(|()| "SAVEPOINT"),
            Command::Release(name) => self.transaction.release(name).map(|()| "RELEASE"),
            Command::RollbackTo(name) => self.transaction.roll_back_to(name).map(|()| "ROLLBACK"),
            Command::DiscardAll if self.transaction.is_open() => {
                let message = "DISCARD ALL cannot run inside a transaction block";
                Err(Failure::new(state::ACTIVE_TRANSACTION, message))
            }
            Command::DiscardAll => {
                self.transaction.reset_all();
                self.store = Store::default();
                Ok("DISCARD ALL")
            }
            Command::Deallocate(Some(name)) => {
                self.store.statement(name)?;
                self.store.deallocate(name);
                Ok("DEALLOCATE")
            }
            Command::Deallocate(None) => {
                self.store.deallocate_all();
                Ok("DEALLOCATE ALL")
            }
            Command::Declare { cursor, is_held, query } => {
                if !is_held {
                    self.transaction.require_open("DECLARE CURSOR")?;
                }
                let answer = Some(self.start(query, parameters).await?);
                let prepared = Prepared::new(Statement::Query(query.clone()), Vec::new(), 0);
                let portal = Portal::new(prepared, Vec::new(), Formats::default());
                self.store.open(cursor.clone(), Portal { answer, is_held: *is_held, ..portal })?;
                Ok("DECLARE CURSOR")
            }
            Command::Close(Some(cursor)) => self.store.take_portal(cursor).map(|_| "CLOSE CURSOR"),
            Command::Close(None) => {
                self.store.portals.clear();
                Ok("CLOSE CURSOR ALL")
            }
            Command::Moot(tag) => Ok(tag),
        }
    }

    fn end(&mut self, commits: bool, chains: bool) -> Result<&'static str> {
        if chains {
            self.transaction.require_open("AND CHAIN")?;
        } else if !self.transaction.is_open() {
            self.warn(state::NO_ACTIVE_TRANSACTION, "there is no transaction in progress")?;
        }
        let commits = commits && self.transaction.status != TransactionStatus::Error;
        self.end_transaction(commits);
        if chains {
            self.transaction.status = TransactionStatus::Transaction;
        }
        Ok(if commits { "COMMIT" } else { "ROLLBACK" })
    }

    /// Tools ask for isolation by habit, so to lack it is not an error.
    fn isolate(&mut self, wants_snapshot: bool) -> Result<()> {
        let message = "each statement reads the newest data, whatever the isolation level";
        if wants_snapshot { self.warn(state::WARNING, message) } else { Ok(()) }
    }

    fn warn(&mut self, state: &'static str, message: &str) -> Result<()> {
        self.outgoing.send(Failure::new(state, message).warning())
    }
}
