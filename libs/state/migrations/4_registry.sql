-- The datasets that were chosen from query history, and those that were lately given up.
CREATE TABLE noctua_registry (
    name TEXT PRIMARY KEY,
    -- What it holds. The first byte is the version of the encoding.
    contents BYTEA NOT NULL,
    stage TEXT NOT NULL CHECK (stage IN ('building', 'ready', 'outgrown', 'failed', 'unused')),
    -- When it reached that stage, in milliseconds since the Unix epoch.
    since BIGINT NOT NULL,
    size_rows BIGINT NOT NULL,
    size_bytes BIGINT NOT NULL,
    expected_saving DOUBLE PRECISION NOT NULL,
    -- What one of the scans that it was built for took, on average, before it was.
    former_seconds DOUBLE PRECISION NOT NULL,
    former_bytes DOUBLE PRECISION NOT NULL
);
