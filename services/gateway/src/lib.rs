//! The service that clients call: it composes the others and runs the query.
