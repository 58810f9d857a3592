//! The limits that keep any SQL from exhausting memory or the stack.

/// The longest SQL text that is parsed.
pub const MAX_SQL_BYTES: usize = 1 << 20;

/// The tallest syntax tree. A run of ANDs or ORs, an IN list and a CASE are one level each,
/// however long they are.
pub const MAX_DEPTH: usize = 256;

/// The deepest nest of parentheses. Tools write long conditions as `((a OR b) OR c) OR ...`,
/// which nests in the text and is flat in the tree.
pub(crate) const MAX_NESTING: usize = 2048;

/// The stack of any thread that parses, rewrites or plans SQL. It is several times what SQL at
/// the limits needs in a debug build, and only the pages in use take memory.
pub const STACK_BYTES: usize = 128 << 20;
