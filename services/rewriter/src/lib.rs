//! The service that turns MinervaSQL into physical SQL.
