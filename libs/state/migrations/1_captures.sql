-- Times are milliseconds since the Unix epoch. Ids are UUIDs, as text.

-- How far each consumer has processed each table.
CREATE TABLE noctua_checkpoints (
    consumer TEXT NOT NULL,
    table_namespace TEXT NOT NULL,
    table_name TEXT NOT NULL,
    table_uuid TEXT NOT NULL,
    -- NULL if the table had no snapshot yet.
    snapshot_id BIGINT,
    -- The capture whose tag keeps the snapshot from expiry.
    held_by TEXT NOT NULL,
    committed_at BIGINT NOT NULL,
    PRIMARY KEY (consumer, table_namespace, table_name)
);

CREATE TABLE noctua_captures (
    id TEXT PRIMARY KEY,
    consumer TEXT NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('open', 'committed', 'aborted', 'timed_out')),
    opened_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    -- When what a closed capture left in the lake was removed.
    cleared_at BIGINT
);

CREATE UNIQUE INDEX noctua_captures_open ON noctua_captures (consumer) WHERE status = 'open';
CREATE INDEX noctua_captures_cleared ON noctua_captures (cleared_at);

-- What committing a capture does to each of its checkpoints.
CREATE TABLE noctua_capture_moves (
    capture_id TEXT NOT NULL REFERENCES noctua_captures (id) ON DELETE CASCADE,
    ordinal BIGINT NOT NULL,
    table_namespace TEXT NOT NULL,
    table_name TEXT NOT NULL,
    -- NULL if the table had no checkpoint.
    was_held_by TEXT,
    -- These three are NULL if the checkpoint is to be forgotten.
    table_uuid TEXT,
    snapshot_id BIGINT,
    held_by TEXT,
    PRIMARY KEY (capture_id, ordinal)
);
