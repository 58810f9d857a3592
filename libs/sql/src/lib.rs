//! MinervaSQL as a syntax tree: its parser, limits and printer.
