//! Iceberg tables: catalogs, pinned snapshots, scan planning and commits.
