-- +goose Up
CREATE TABLE previews (
    id         TEXT   PRIMARY KEY,
    tenant     TEXT   NOT NULL REFERENCES tenants (id),
    chat_key   TEXT   NOT NULL REFERENCES chats (chat_key) ON DELETE CASCADE,
    settings   TEXT   NOT NULL, -- JSON
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX previews_by_chat ON previews (chat_key, created_at);
