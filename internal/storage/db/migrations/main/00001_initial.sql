-- +goose Up
-- The SQL here and in the queries is common to SQLite and PostgreSQL.
-- Times are Unix milliseconds. Once released, this file never changes: add another.

CREATE TABLE tenants (
    id         TEXT   PRIMARY KEY,
    limits     TEXT   NOT NULL, -- JSON: store.Limits
    created_at BIGINT NOT NULL  -- or 0, for the operator's
);
INSERT INTO tenants (id, limits, created_at) VALUES ('default', '{}', 0);

CREATE TABLE snapshots (
    id         TEXT   PRIMARY KEY,
    tenant     TEXT   NOT NULL REFERENCES tenants (id),
    kind       TEXT   NOT NULL, -- a store.Kind
    cache_key  TEXT   NOT NULL, -- a hash of all that went into it
    content    TEXT   NOT NULL, -- JSON: store.Content
    checkpoint TEXT   NOT NULL, -- on top of its layers; or ''
    sandbox_id TEXT   NOT NULL, -- that it was taken of; or ''
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL  -- or 0
);
CREATE INDEX snapshots_by_expiry ON snapshots (expires_at) WHERE expires_at > 0;
CREATE INDEX snapshots_by_key ON snapshots (cache_key, created_at);

-- The servers of a cluster. A row is a lease: once it is deleted, no write with its number is taken.
CREATE TABLE nodes (
    fence      BIGINT PRIMARY KEY, -- from fences
    address    TEXT   NOT NULL,    -- for other nodes
    room       BIGINT NOT NULL,    -- for more live sandboxes; -1 while it takes none
    expires_at BIGINT NOT NULL     -- by the database's clock
);
CREATE TABLE fences (last BIGINT NOT NULL); -- one row
INSERT INTO fences (last) VALUES (0);

-- The snapshots that a node's settings name. They are open to all tenants, and cannot be deleted.
CREATE TABLE offers (
    snapshot_id TEXT   NOT NULL REFERENCES snapshots (id),
    node        BIGINT NOT NULL REFERENCES nodes (fence) ON DELETE CASCADE,
    PRIMARY KEY (snapshot_id, node)
);

CREATE TABLE sandboxes (
    id          TEXT   PRIMARY KEY,
    tenant      TEXT   NOT NULL REFERENCES tenants (id),
    snapshot_id TEXT   NOT NULL REFERENCES snapshots (id),
    head        TEXT   NOT NULL,           -- its latest checkpoint; or ''
    epoch       BIGINT NOT NULL DEFAULT 0, -- rises when head replaces its files
    node        BIGINT REFERENCES nodes (fence) ON DELETE SET NULL, -- its owner, in a cluster
    created_at  BIGINT NOT NULL
);
CREATE INDEX sandboxes_by_node ON sandboxes (node) WHERE node IS NOT NULL;
CREATE INDEX sandboxes_by_snapshot ON sandboxes (snapshot_id);

-- Sandboxes that an app drives by itself. A row outlives its sandbox, and keeps it until stopped_at is set.
CREATE TABLE plain_sandboxes (
    id          TEXT   PRIMARY KEY,
    tenant      TEXT   NOT NULL REFERENCES tenants (id),
    snapshot_id TEXT   NOT NULL,
    network     TEXT   NOT NULL, -- JSON: gateway.Policy
    created_at  BIGINT NOT NULL,
    timeout_ms  BIGINT NOT NULL, -- from created_at; or 0
    stopped_at  BIGINT NOT NULL  -- or 0
);
CREATE INDEX plain_sandboxes_by_age ON plain_sandboxes (created_at);

CREATE TABLE chats (
    chat_key      TEXT    PRIMARY KEY, -- ours; sorts by age, and is never reused
    tenant        TEXT    NOT NULL REFERENCES tenants (id),
    id            TEXT    NOT NULL,    -- the client's
    sandbox_id    TEXT    NOT NULL REFERENCES sandboxes (id),
    snapshot_id   TEXT    NOT NULL REFERENCES snapshots (id), -- its files before turn 1
    cli           TEXT    NOT NULL,
    requested_cli TEXT    NOT NULL,
    settings      TEXT    NOT NULL,    -- JSON: chat.Settings
    session       TEXT    NOT NULL DEFAULT '',
    remembered    BIGINT  NOT NULL DEFAULT 0, -- the last turn that the session holds
    head          BIGINT  NOT NULL DEFAULT 0, -- the turn that the next one follows
    tokens        BIGINT  NOT NULL DEFAULT 0, -- as the gateway has counted them
    created_at    BIGINT  NOT NULL,
    updated_at    BIGINT  NOT NULL,
    UNIQUE (tenant, id)
);
CREATE INDEX chats_by_tenant ON chats (tenant, chat_key);
CREATE INDEX chats_by_snapshot ON chats (snapshot_id);
CREATE INDEX chats_by_update ON chats (updated_at);
CREATE INDEX chats_by_sandbox ON chats (sandbox_id);

CREATE TABLE chat_metadata (
    chat_key TEXT NOT NULL REFERENCES chats (chat_key) ON DELETE CASCADE,
    tenant   TEXT NOT NULL REFERENCES tenants (id),
    name     TEXT NOT NULL,
    value    TEXT NOT NULL,
    PRIMARY KEY (chat_key, name)
);
CREATE INDEX chat_metadata_by_value ON chat_metadata (name, value, chat_key);

-- The files that a chat had just before each rewind.
CREATE TABLE rewinds (
    chat_key    TEXT NOT NULL REFERENCES chats (chat_key) ON DELETE CASCADE,
    tenant      TEXT NOT NULL REFERENCES tenants (id),
    snapshot_id TEXT NOT NULL REFERENCES snapshots (id),
    PRIMARY KEY (chat_key, snapshot_id)
);
CREATE INDEX rewinds_by_snapshot ON rewinds (snapshot_id);

CREATE TABLE turns (
    chat_key        TEXT    NOT NULL REFERENCES chats (chat_key) ON DELETE CASCADE,
    tenant          TEXT    NOT NULL REFERENCES tenants (id),
    number          BIGINT  NOT NULL,
    parent          BIGINT  NOT NULL, -- the turn that it follows: the one before, but for a rewind
    first_seq       BIGINT  NOT NULL,
    idempotency_key TEXT,
    message_id      TEXT    NOT NULL, -- the client's; or ''
    status          TEXT    NOT NULL, -- 'running', or an event.Status
    diagnostics     TEXT    NOT NULL DEFAULT '',
    start_id        TEXT    REFERENCES snapshots (id), -- its files at the start, if they were not its parent's
    -- The chat as of the turn's end.
    snapshot_id     TEXT    REFERENCES snapshots (id),
    session         TEXT    NOT NULL DEFAULT '',
    remembered      BIGINT  NOT NULL DEFAULT 0,
    PRIMARY KEY (chat_key, number),
    UNIQUE (chat_key, idempotency_key)
);
CREATE INDEX turns_by_snapshot ON turns (snapshot_id);
CREATE INDEX turns_by_start ON turns (start_id) WHERE start_id IS NOT NULL;
CREATE UNIQUE INDEX turns_running ON turns (chat_key) WHERE status = 'running';

CREATE TABLE events (
    chat_key TEXT    NOT NULL REFERENCES chats (chat_key) ON DELETE CASCADE,
    tenant   TEXT    NOT NULL,
    seq      BIGINT  NOT NULL,
    turn     BIGINT  NOT NULL,
    type     TEXT    NOT NULL,
    data     TEXT    NOT NULL, -- the event as the native API sends it
    call_id  TEXT,             -- set for the two events of a call
    PRIMARY KEY (chat_key, seq)
);
CREATE INDEX events_of_call ON events (chat_key, call_id, seq) WHERE call_id IS NOT NULL;
CREATE INDEX events_of_calls_by_turn ON events (chat_key, turn, seq) WHERE call_id IS NOT NULL;

-- In a cluster, the chat that each of the relay's sessions opens.
CREATE TABLE relay_sessions (
    hash       TEXT   PRIMARY KEY, -- of its id and token
    tenant     TEXT   NOT NULL REFERENCES tenants (id),
    chat_key   TEXT   NOT NULL REFERENCES chats (chat_key) ON DELETE CASCADE,
    expires_at BIGINT NOT NULL
);
CREATE INDEX relay_sessions_by_chat ON relay_sessions (chat_key);

CREATE TABLE keys (
    id         TEXT   PRIMARY KEY,
    tenant     TEXT   NOT NULL REFERENCES tenants (id),
    name       TEXT   NOT NULL,
    hash       TEXT   NOT NULL UNIQUE, -- SHA-256 of the key, in hex
    created_at BIGINT NOT NULL,
    revoked_at BIGINT NOT NULL         -- or 0
);

CREATE TABLE model_keys (
    tenant   TEXT NOT NULL REFERENCES tenants (id),
    provider TEXT NOT NULL,
    sealed   TEXT NOT NULL, -- base64 of AES-256-GCM, bound to the tenant and the provider
    PRIMARY KEY (tenant, provider)
);

CREATE TABLE daily_usage (
    tenant        TEXT   NOT NULL REFERENCES tenants (id),
    day           TEXT   NOT NULL, -- in UTC, as 2006-01-02
    turns         BIGINT NOT NULL,
    failed_turns  BIGINT NOT NULL,
    text_turns    BIGINT NOT NULL, -- those that had text
    first_text_ms BIGINT NOT NULL, -- their times to it, added up
    model_calls   BIGINT NOT NULL,
    input_tokens  BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    PRIMARY KEY (tenant, day)
);

CREATE TABLE audit (
    id         TEXT   PRIMARY KEY, -- sorts by age
    tenant     TEXT   NOT NULL REFERENCES tenants (id),
    actor      TEXT   NOT NULL,
    action     TEXT   NOT NULL,
    subject    TEXT   NOT NULL,
    detail     TEXT   NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX audit_by_tenant ON audit (tenant, id);
CREATE INDEX audit_by_age ON audit (created_at);

-- A link to the console, which becomes that browser's token when it is opened.
CREATE TABLE sign_ins (
    hash       TEXT    PRIMARY KEY, -- of the link's code, and then of the token
    tenant     TEXT    NOT NULL REFERENCES tenants (id),
    key_id     TEXT    NOT NULL,    -- the key that it stands for
    opened     BOOLEAN NOT NULL,
    expires_at BIGINT  NOT NULL
);

-- One row: the data directory or the bucket that has this database's layers and checkpoints, if the database is not in it.
CREATE TABLE ownership (owner TEXT NOT NULL);
INSERT INTO ownership (owner) VALUES ('');

-- For an hour, a row for each transaction in PostgreSQL. It tells whether a commit whose reply was lost took place.
CREATE TABLE receipts (id TEXT PRIMARY KEY); -- sorts by age

-- The rest is what a cluster has in its bucket, and empty on a single machine.
CREATE TABLE packs (
    id    TEXT PRIMARY KEY,
    state TEXT NOT NULL -- 'whole'; 'damaged'; or 'void', for an object that may never be indexed
);

CREATE TABLE packed_blobs (
    hash    BYTEA  NOT NULL,
    pack_id TEXT   NOT NULL REFERENCES packs (id) ON DELETE CASCADE,
    size    BIGINT NOT NULL, -- before compression
    PRIMARY KEY (hash, pack_id)
);
CREATE INDEX packed_blobs_by_pack ON packed_blobs (pack_id);

CREATE TABLE layers (
    id         TEXT PRIMARY KEY,
    checkpoint TEXT NOT NULL -- its files
);

-- What work under way relies on. The foreign keys keep collection from deleting it.
CREATE TABLE pins (
    holder     TEXT   NOT NULL,
    pack_id    TEXT   REFERENCES packs (id),
    layer_id   TEXT   REFERENCES layers (id),
    expires_at BIGINT NOT NULL -- 0 once the work has ended
);
CREATE INDEX pins_by_holder ON pins (holder);
CREATE INDEX pins_by_pack ON pins (pack_id);
CREATE INDEX pins_by_layer ON pins (layer_id) WHERE layer_id IS NOT NULL;

-- One row. Only the latest collection may delete anything.
CREATE TABLE collection (
    number     BIGINT NOT NULL,
    not_before BIGINT NOT NULL -- when the next may begin
);
INSERT INTO collection (number, not_before) VALUES (0, 0);
