//! Transactions. Nothing is written, so all that one can commit or undo is a SET.

use pgwire::messages::response::TransactionStatus;

use super::Variables;
use crate::failure::{Failure, Result, state};

const MAX_SAVEPOINTS: usize = 1000;

/// The variables at one moment of a transaction.
#[derive(Clone)]
struct Moment {
    in_force: Variables,
    /// Without what SET LOCAL did.
    lasting: Variables,
}

/// The session's variables, and the transaction that it is in. Outside BEGIN, each message of
/// statements is one.
pub(super) struct Transaction {
    pub(super) status: TransactionStatus,
    /// What RESET goes back to.
    first: Variables,
    committed: Variables,
    now: Moment,
    savepoints: Vec<(String, Moment)>,
}

impl Transaction {
    pub(super) fn new(first: Variables) -> Self {
        Self {
            status: TransactionStatus::Idle,
            committed: first.clone(),
            now: Moment { in_force: first.clone(), lasting: first.clone() },
            first,
            savepoints: Vec::new(),
        }
    }

    pub(super) fn variables(&self) -> &Variables {
        &self.now.in_force
    }

    pub(super) fn is_open(&self) -> bool {
        self.status != TransactionStatus::Idle
    }

    pub(super) fn set(&mut self, name: &str, value: Option<&str>, is_local: bool) -> Result<()> {
        self.now.in_force.set(name, value, &self.first)?;
        if is_local { Ok(()) } else { self.now.lasting.set(name, value, &self.first) }
    }

    pub(super) fn reset_all(&mut self) {
        self.now = Moment { in_force: self.first.clone(), lasting: self.first.clone() };
    }

    pub(super) fn end(&mut self, commits: bool) {
        if commits {
            self.committed = self.now.lasting.clone();
        }
        self.now = Moment { in_force: self.committed.clone(), lasting: self.committed.clone() };
        self.savepoints.clear();
        self.status = TransactionStatus::Idle;
    }

    /// A statement has failed.
    pub(super) fn fail(&mut self) {
        if self.is_open() { self.status = TransactionStatus::Error } else { self.end(false) }
    }

    pub(super) fn save(&mut self, name: &str) -> Result<()> {
        self.require_open("SAVEPOINT")?;
        if self.savepoints.len() == MAX_SAVEPOINTS {
            return Err(Failure::limit(format!(
                "a transaction may have {MAX_SAVEPOINTS} savepoints at most"
            )));
        }
        self.savepoints.push((short(name), self.now.clone()));
        Ok(())
    }

    pub(super) fn release(&mut self, name: &str) -> Result<()> {
        self.require_open("RELEASE SAVEPOINT")?;
        self.savepoints.truncate(self.find(name)?);
        Ok(())
    }

    pub(super) fn roll_back_to(&mut self, name: &str) -> Result<()> {
        self.require_open("ROLLBACK TO SAVEPOINT")?;
        let index = self.find(name)?;
        self.savepoints.truncate(index + 1);
        self.now = self.savepoints[index].1.clone();
        self.status = TransactionStatus::Transaction;
        Ok(())
    }

    pub(super) fn require_open(&self, command: &str) -> Result<()> {
        self.is_open().then_some(()).ok_or_else(|| {
            let message = format!("{command} can only be used in transaction blocks");
            Failure::new(state::NO_ACTIVE_TRANSACTION, message)
        })
    }

    fn find(&self, name: &str) -> Result<usize> {
        let name = short(name);
        self.savepoints.iter().rposition(|(saved, _)| *saved == name).ok_or_else(|| {
            Failure::new(state::INVALID_SAVEPOINT, format!("savepoint \"{name}\" does not exist"))
        })
    }
}

/// PostgreSQL too keeps only the start of a name.
fn short(name: &str) -> String {
    format!("{name:.63}")
}
