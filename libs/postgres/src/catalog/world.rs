//! What one query runs in: the facts, and a budget that ends any runaway.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use regex::{Regex, RegexBuilder};

use super::{Change, Facts};
use crate::failure::{Failure, Result, state};

/// In values made or read: about a second, and a few hundred megabytes at worst.
const BUDGET: usize = 8_000_000;
/// For each column that binding makes or copies.
pub(super) const FIELD_COST: usize = 30;
const MAX_REGEX_BYTES: usize = 1 << 20;
const REGEX_COST: usize = BUDGET / 100;

pub(super) struct World {
    pub(super) facts: Facts,
    pub(super) changes: RefCell<Vec<Change>>,
    budget: Cell<usize>,
    regexes: RefCell<HashMap<String, Rc<Regex>>>,
}

impl World {
    pub(super) fn new(facts: Facts) -> Self {
        Self {
            facts,
            changes: RefCell::default(),
            budget: Cell::new(BUDGET),
            regexes: RefCell::default(),
        }
    }

    pub(super) fn spend(&self, cost: usize) -> Result<()> {
        let left = self.budget.get().checked_sub(cost).ok_or_else(|| {
            Failure::limit("this query of the catalog is too much work").hint("join fewer rows")
        })?;
        self.budget.set(left);
        Ok(())
    }

    pub(super) fn regex(&self, pattern: &str) -> Result<Rc<Regex>> {
        if let Some(regex) = self.regexes.borrow().get(pattern) {
            return Ok(regex.clone());
        }
        self.spend(REGEX_COST)?;
        let built = RegexBuilder::new(pattern)
            .dot_matches_new_line(true)
            .size_limit(MAX_REGEX_BYTES)
            .build();
        let regex = Rc::new(built.map_err(|_| {
            Failure::new(
                state::INVALID_REGEX,
                format!("invalid regular expression `{pattern:.80}`"),
            )
        })?);
        self.regexes.borrow_mut().insert(pattern.to_owned(), regex.clone());
        Ok(regex)
    }
}
