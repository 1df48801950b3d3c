-- +goose Up
-- The messages that were posted to a chat's queue.
CREATE TABLE messages (
    chat_key        TEXT   NOT NULL REFERENCES chats (chat_key) ON DELETE CASCADE,
    tenant          TEXT   NOT NULL,
    seq             BIGINT NOT NULL, -- of its message.accepted event
    id              TEXT   NOT NULL,
    idempotency_key TEXT,
    when_busy       TEXT   NOT NULL,
    status          TEXT   NOT NULL, -- waiting, started or withdrawn
    turn            BIGINT NOT NULL DEFAULT 0,
    size            BIGINT NOT NULL, -- of its body
    PRIMARY KEY (chat_key, seq),
    UNIQUE (chat_key, idempotency_key)
);
CREATE INDEX messages_by_id ON messages (chat_key, id, seq);
CREATE INDEX messages_waiting ON messages (chat_key) WHERE status = 'waiting';

-- All that a message needs to run, sealed, for as long as it waits.
CREATE TABLE message_bodies (
    chat_key TEXT   NOT NULL REFERENCES chats (chat_key) ON DELETE CASCADE,
    tenant   TEXT   NOT NULL,
    seq      BIGINT NOT NULL,
    body     TEXT   NOT NULL,
    PRIMARY KEY (chat_key, seq)
);

ALTER TABLE turns ADD COLUMN paused BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE turns ADD COLUMN sealed TEXT NOT NULL DEFAULT ''; -- the secrets that another server needs to go on with a running turn
