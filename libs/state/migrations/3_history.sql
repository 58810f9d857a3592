-- Times are milliseconds since the Unix epoch. Ids are UUIDs, as text, but for those of shapes.

-- One row. Every writer of the log locks it first, so positions commit in order and have no gaps,
-- which those of a sequence would not.
CREATE TABLE noctua_history_log (
    singleton BIGINT PRIMARY KEY CHECK (singleton = 1),
    id TEXT NOT NULL,
    -- The log holds the positions after `trimmed`, up to and including `head`.
    trimmed BIGINT NOT NULL,
    head BIGINT NOT NULL
);

CREATE TABLE noctua_history_events (
    position BIGINT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    happened_at BIGINT NOT NULL,
    recorded_at BIGINT NOT NULL,
    -- What it can be found by, each between spaces.
    terms TEXT NOT NULL,
    body BYTEA NOT NULL
);

CREATE INDEX noctua_history_events_time ON noctua_history_events (happened_at, id);

CREATE TABLE noctua_history_shapes (
    id BIGINT PRIMARY KEY,
    -- That of the last event with a scan of this shape.
    position BIGINT NOT NULL,
    body BYTEA NOT NULL
);

CREATE INDEX noctua_history_shapes_position ON noctua_history_shapes (position);

CREATE TABLE noctua_history_scans (
    position BIGINT NOT NULL,
    shape BIGINT NOT NULL,
    service BYTEA NOT NULL,
    happened_at BIGINT NOT NULL,
    bytes DOUBLE PRECISION NOT NULL,
    seconds DOUBLE PRECISION NOT NULL,
    -- 1 if the times that it read have a start, and so a length; else both are 0.
    spans BIGINT NOT NULL,
    span_seconds DOUBLE PRECISION NOT NULL
);

CREATE INDEX noctua_history_scans_position ON noctua_history_scans (position);
-- It holds all that a tally reads.
CREATE INDEX noctua_history_scans_shape
    ON noctua_history_scans (shape, service, happened_at, bytes, seconds, spans, span_seconds);

-- How far the log has been copied to each search index.
CREATE TABLE noctua_history_copies (
    destination TEXT PRIMARY KEY,
    position BIGINT NOT NULL,
    rejected BIGINT NOT NULL
);

-- Events that never reached the log.
CREATE TABLE noctua_history_losses (
    id TEXT PRIMARY KEY,
    events BIGINT NOT NULL
);
