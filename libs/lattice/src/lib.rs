//! Which datasets would pay for themselves, given a workload.
//!
//! [`wanted`] says which values of an event source to sample. [`propose`] then makes candidates from
//! the workload's shapes and their unions, sizes them on the [`Sample`], asks the selector's own
//! rule what each would serve, and chooses among them under a budget.
//!
//! Work is counted in rows read, as in Harinarayan, Rajaraman and Ullman, "Implementing Data Cubes
//! Efficiently" (1996). Weights and rates of change are all for one period, the *horizon*, within
//! which a dataset must repay its build.

mod candidates;
mod choice;
mod cuboid;
mod holdings;
mod names;
mod parts;
mod propose;
mod sample;
mod source;
mod statistics;

pub use holdings::wanted;
pub use propose::{Demand, Existing, Proposal, Size, Standing, propose};
pub use sample::Sample;
pub use statistics::{JoinStatistics, Statistics};
