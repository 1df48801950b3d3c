-- +goose Up
-- What a cluster has in its bucket. These are empty on a single machine.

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
