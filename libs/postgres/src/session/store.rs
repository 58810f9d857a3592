//! A session's prepared statements and portals, of which it may keep only so many.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use noctua_api::v1;

use crate::failure::{Failure, Result, state};
use crate::gateway::Answer;
use crate::statement::Statement;
use crate::values::{Column, Formats};

const MAX_STATEMENTS: usize = 10_000;
const MAX_STATEMENT_BYTES: usize = 32 << 20;
/// Each may hold a running query.
const MAX_PORTALS: usize = 32;

/// A statement that can be run with different parameters.
pub(super) struct Prepared {
    pub(super) statement: Statement,
    /// The type of each parameter, or 0 if nothing says.
    pub(super) oids: Vec<u32>,
    bytes: usize,
    /// What the client was last told. Drivers read later answers by it, without asking again.
    told: Mutex<Option<Vec<Column>>>,
}

impl Prepared {
    pub(super) fn new(statement: Statement, oids: Vec<u32>, text_bytes: usize) -> Arc<Self> {
        let bytes = text_bytes + size_of_val(&oids[..]);
        Arc::new(Self { statement, oids, bytes, told: Mutex::default() })
    }

    pub(super) fn told(&self) -> Option<Vec<Column>> {
        self.told.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(super) fn tell(&self, columns: &[Column]) {
        *self.told.lock().unwrap_or_else(PoisonError::into_inner) = Some(columns.to_vec());
    }
}

/// A statement with its parameters, and its rows once it has started. A cursor is one too.
pub(super) struct Portal {
    pub(super) prepared: Arc<Prepared>,
    pub(super) parameters: Vec<v1::Value>,
    pub(super) formats: Formats,
    pub(super) answer: Option<Answer>,
    /// Whether it outlasts its transaction.
    pub(super) is_held: bool,
}

impl Portal {
    pub(super) fn new(
        prepared: Arc<Prepared>,
        parameters: Vec<v1::Value>,
        formats: Formats,
    ) -> Self {
        Self { prepared, parameters, formats, answer: None, is_held: false }
    }
}

/// The empty name is for the one of each that the next replaces.
#[derive(Default)]
pub(super) struct Store {
    statements: HashMap<String, Arc<Prepared>>,
    statement_bytes: usize,
    pub(super) portals: HashMap<String, Portal>,
}

impl Store {
    pub(super) fn statement(&self, name: &str) -> Result<Arc<Prepared>> {
        self.statements.get(name).cloned().ok_or_else(|| {
            let message = format!("prepared statement \"{name:.80}\" does not exist");
            Failure::new(state::INVALID_STATEMENT_NAME, message)
        })
    }

    pub(super) fn prepare(&mut self, name: String, prepared: Arc<Prepared>) -> Result<()> {
        let bytes = name.len() + prepared.bytes;
        if self.statements.contains_key(&name) {
            let message = format!("prepared statement \"{name:.80}\" already exists");
            return Err(Failure::new(state::DUPLICATE_STATEMENT, message));
        }
        let is_full = self.statements.len() >= MAX_STATEMENTS
            || self.statement_bytes + bytes > MAX_STATEMENT_BYTES;
        if is_full && !name.is_empty() {
            let most = format!(
                "{MAX_STATEMENTS} prepared statements of {} MiB",
                MAX_STATEMENT_BYTES >> 20
            );
            let failure = Failure::limit(format!("a session may keep {most} in all"));
            return Err(failure.hint("DEALLOCATE those that are no longer used"));
        }
        self.statement_bytes += bytes;
        self.statements.insert(name, prepared);
        Ok(())
    }

    pub(super) fn deallocate(&mut self, name: &str) {
        if let Some(prepared) = self.statements.remove(name) {
            self.statement_bytes -= name.len() + prepared.bytes;
        }
    }

    pub(super) fn deallocate_all(&mut self) {
        self.statements.clear();
        self.statement_bytes = 0;
    }

    /// A portal is out of the store while it runs, so one that fails or is cancelled is gone.
    pub(super) fn take_portal(&mut self, name: &str) -> Result<Portal> {
        self.portals.remove(name).ok_or_else(|| {
            Failure::new(
                state::INVALID_CURSOR_NAME,
                format!("cursor \"{name:.80}\" does not exist"),
            )
        })
    }

    pub(super) fn open(&mut self, name: String, portal: Portal) -> Result<()> {
        if !name.is_empty() && self.portals.contains_key(&name) {
            let message = format!("cursor \"{name:.80}\" already exists");
            return Err(Failure::new(state::DUPLICATE_CURSOR, message));
        } else if !name.is_empty()
            && self.portals.keys().filter(|name| !name.is_empty()).count() >= MAX_PORTALS
        {
            let failure = Failure::limit(format!("a session may keep {MAX_PORTALS} cursors open"));
            return Err(failure.hint("close those that are no longer used"));
        }
        self.portals.insert(name, portal);
        Ok(())
    }

    pub(super) fn end_transaction(&mut self) {
        self.portals.retain(|_, portal| portal.is_held);
    }
}
