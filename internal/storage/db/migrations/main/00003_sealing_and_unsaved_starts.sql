-- +goose Up
-- Sealing needs the server's secret, so the server does it when it starts, to the rows that are marked here.
ALTER TABLE chats ADD COLUMN unsealed BOOLEAN NOT NULL DEFAULT TRUE;
CREATE INDEX chats_unsealed ON chats (chat_key) WHERE unsealed;

ALTER TABLE turns ADD COLUMN start_unsaved BOOLEAN NOT NULL DEFAULT FALSE; -- Its files could not be saved as it began.
