//! PostgreSQL's types, and their text and binary forms.

pub(crate) mod array;
mod numeric;
mod parameters;
mod rows;
mod time;
mod types;

pub(crate) use parameters::{read_parameter, stand_in, truth};
pub(crate) use rows::{Formats, data_row, row_description};
pub(crate) use types::{Column, Type};
