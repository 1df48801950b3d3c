-- +goose Up
CREATE TABLE builds (
    id            TEXT    PRIMARY KEY,
    position      TEXT    NOT NULL, -- sorts by age
    tenant        TEXT    NOT NULL REFERENCES tenants (id),
    agent         TEXT    NOT NULL, -- '' if it is no named agent's
    agent_version INTEGER NOT NULL,
    version_key   TEXT    NOT NULL, -- identifies that version for good, which a name and a number do not
    no_cache      BOOLEAN NOT NULL,
    node          BIGINT  REFERENCES nodes (fence) ON DELETE SET NULL, -- that is running it, in a cluster
    status        TEXT    NOT NULL, -- running, completed, failed or cancelled
    snapshot_id   TEXT    NOT NULL DEFAULT '', -- which may have been deleted since
    cached        BOOLEAN NOT NULL DEFAULT FALSE,
    error_code    TEXT    NOT NULL DEFAULT '',
    error_message TEXT    NOT NULL DEFAULT '',
    at_fault      BOOLEAN NOT NULL DEFAULT FALSE, -- Its own content made it fail.
    created_at    BIGINT  NOT NULL,
    finished_at   BIGINT  NOT NULL DEFAULT 0
);
CREATE INDEX builds_by_tenant ON builds (tenant, position);
CREATE INDEX builds_by_end ON builds (finished_at);
CREATE INDEX builds_by_node ON builds (node) WHERE node IS NOT NULL;
CREATE UNIQUE INDEX builds_running ON builds (tenant, version_key, no_cache) WHERE status = 'running' AND version_key <> '';

CREATE TABLE build_lines (
    build_id TEXT    NOT NULL REFERENCES builds (id) ON DELETE CASCADE,
    seq      BIGINT  NOT NULL,
    kind     TEXT    NOT NULL, -- step, cached, output or notice
    step     INTEGER NOT NULL,
    text     TEXT    NOT NULL,
    PRIMARY KEY (build_id, seq)
);
