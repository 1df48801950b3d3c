-- +goose Up
-- A plain sandbox has a name, and sessions. Its network, timeout_ms and stopped_at are those of its latest session.
ALTER TABLE plain_sandboxes ADD COLUMN name TEXT NOT NULL DEFAULT '';             -- '' is its id
ALTER TABLE plain_sandboxes ADD COLUMN persistent BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE plain_sandboxes ADD COLUMN kept BOOLEAN NOT NULL DEFAULT FALSE;       -- its last stop kept its row in sandboxes
ALTER TABLE plain_sandboxes ADD COLUMN settings TEXT NOT NULL DEFAULT '';         -- JSON, sealed if it has secrets; or ''
ALTER TABLE plain_sandboxes ADD COLUMN session INTEGER NOT NULL DEFAULT 1;
ALTER TABLE plain_sandboxes ADD COLUMN started_at BIGINT NOT NULL DEFAULT 0;      -- 0 is created_at
ALTER TABLE plain_sandboxes ADD COLUMN updated_at BIGINT NOT NULL DEFAULT 0;      -- 0 is its last start or stop
ALTER TABLE plain_sandboxes ADD COLUMN current_snapshot_id TEXT REFERENCES snapshots (id) ON DELETE SET NULL;
CREATE UNIQUE INDEX plain_sandboxes_by_name ON plain_sandboxes (tenant, name) WHERE name <> '';
CREATE INDEX plain_sandboxes_by_snapshot ON plain_sandboxes (current_snapshot_id);

CREATE TABLE plain_tags (
    sandbox_id TEXT NOT NULL REFERENCES plain_sandboxes (id) ON DELETE CASCADE,
    name       TEXT NOT NULL,
    value      TEXT NOT NULL,
    PRIMARY KEY (sandbox_id, name)
);
CREATE INDEX plain_tags_by_value ON plain_tags (name, value);

-- The sessions before a sandbox's latest.
CREATE TABLE plain_sessions (
    sandbox_id TEXT    NOT NULL REFERENCES plain_sandboxes (id) ON DELETE CASCADE,
    number     INTEGER NOT NULL,
    started_at BIGINT  NOT NULL,
    record     TEXT    NOT NULL, -- JSON
    PRIMARY KEY (sandbox_id, number)
);

ALTER TABLE snapshots ADD COLUMN session INTEGER NOT NULL DEFAULT 1;        -- of the sandbox that it was taken of
ALTER TABLE snapshots ADD COLUMN parent_id TEXT NOT NULL DEFAULT '';        -- the nearest such snapshot that it descends from
ALTER TABLE snapshots ADD COLUMN checkpoint_size BIGINT NOT NULL DEFAULT 0; -- if it was made as a sandbox stopped
CREATE INDEX snapshots_by_sandbox ON snapshots (sandbox_id, created_at) WHERE sandbox_id <> '';
CREATE INDEX snapshots_by_parent ON snapshots (parent_id) WHERE parent_id <> '';
