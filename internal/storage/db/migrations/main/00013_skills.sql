-- +goose Up
-- A skill's files, stored once for all of a tenant's chats that have it.
CREATE TABLE skills (
    tenant TEXT NOT NULL REFERENCES tenants (id),
    digest TEXT NOT NULL,
    files  TEXT NOT NULL, -- JSON
    PRIMARY KEY (tenant, digest)
);

CREATE TABLE chat_skills (
    chat_key TEXT NOT NULL REFERENCES chats (chat_key) ON DELETE CASCADE,
    tenant   TEXT NOT NULL,
    digest   TEXT NOT NULL,
    PRIMARY KEY (chat_key, digest),
    FOREIGN KEY (tenant, digest) REFERENCES skills (tenant, digest)
);
CREATE INDEX chat_skills_by_skill ON chat_skills (tenant, digest);
