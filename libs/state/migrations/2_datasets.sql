-- Times are milliseconds since the Unix epoch.

-- Who is doing a job that only one should do at a time.
CREATE TABLE noctua_leases (
    name TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);

-- Every dataset table that a refresh has set out to build, until it is deleted.
CREATE TABLE noctua_dataset_tables (
    table_namespace TEXT NOT NULL,
    table_name TEXT NOT NULL,
    -- When a refresh last succeeded.
    refreshed_at BIGINT,
    -- These two are NULL unless the last refresh failed.
    failed_at BIGINT,
    failure TEXT,
    -- Since when no model has been seen to declare it.
    unwanted_since BIGINT,
    PRIMARY KEY (table_namespace, table_name)
);
