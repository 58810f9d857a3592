//! Rewrites MinervaSQL into an engine's SQL, one pure rule at a time.
