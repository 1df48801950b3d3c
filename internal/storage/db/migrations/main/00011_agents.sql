-- +goose Up
-- A named agent. Its row outlives it, so that no version's number is used twice. Those of berth.toml are the operator's.
CREATE TABLE agents (
    tenant  TEXT   NOT NULL REFERENCES tenants (id),
    name    TEXT   NOT NULL,
    origin  TEXT   NOT NULL, -- a db.Origin; '' once it is deleted, or has left berth.toml
    newest  BIGINT NOT NULL, -- the number of its last version
    base_id TEXT   REFERENCES snapshots (id), -- the snapshot that this version names as its base
    PRIMARY KEY (tenant, name)
);
CREATE INDEX agents_by_base ON agents (base_id);

CREATE TABLE agent_versions (
    tenant      TEXT   NOT NULL,
    name        TEXT   NOT NULL,
    version     BIGINT NOT NULL,
    origin      TEXT   NOT NULL,
    digest      TEXT   NOT NULL, -- a keyed hash of all that defines it
    summary     TEXT   NOT NULL, -- JSON: db.AgentSummary
    definition  TEXT   NOT NULL, -- these three name blobs
    spec        TEXT   NOT NULL,
    files       TEXT   NOT NULL,
    created_at  BIGINT NOT NULL,
    snapshot_id TEXT   REFERENCES snapshots (id) ON DELETE SET NULL,
    built_on    TEXT   NOT NULL DEFAULT '', -- the snapshot that its latest build began with, if that was not an image
    build_id    TEXT   NOT NULL DEFAULT '',
    error_code  TEXT   NOT NULL DEFAULT '', -- if that build failed
    error       TEXT   NOT NULL DEFAULT '',
    PRIMARY KEY (tenant, name, version),
    FOREIGN KEY (tenant, name) REFERENCES agents (tenant, name)
);
CREATE INDEX agent_versions_by_snapshot ON agent_versions (snapshot_id);

-- Sealed text, in parts. The versions of an agent share what they have in common.
CREATE TABLE agent_blobs (
    tenant TEXT   NOT NULL,
    name   TEXT   NOT NULL,
    digest TEXT   NOT NULL, -- a keyed hash of the plain text
    part   BIGINT NOT NULL,
    size   BIGINT NOT NULL,
    sealed TEXT   NOT NULL,
    PRIMARY KEY (tenant, name, digest, part),
    FOREIGN KEY (tenant, name) REFERENCES agents (tenant, name)
);
