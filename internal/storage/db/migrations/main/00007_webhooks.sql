-- +goose Up
CREATE TABLE webhooks (
    id         TEXT   PRIMARY KEY,
    tenant     TEXT   NOT NULL REFERENCES tenants (id),
    sealed     TEXT   NOT NULL, -- its URL and its secret
    events     TEXT   NOT NULL, -- JSON: the types that it is sent
    origin     TEXT   NOT NULL, -- of the links that it is sent; or '' for the server's own address
    created_at BIGINT NOT NULL
);
CREATE INDEX webhooks_by_tenant ON webhooks (tenant);

-- One event on its way to one webhook. The row points at the event, and holds no copy of it.
CREATE TABLE deliveries (
    id              TEXT   PRIMARY KEY, -- sorts by age
    webhook_id      TEXT   NOT NULL REFERENCES webhooks (id) ON DELETE CASCADE,
    chat_key        TEXT   REFERENCES chats (chat_key) ON DELETE CASCADE, -- NULL for a ping
    seq             BIGINT NOT NULL,
    type            TEXT   NOT NULL,
    created_at      BIGINT NOT NULL,
    status          TEXT   NOT NULL DEFAULT 'pending', -- a db.DeliveryStatus
    due_at          BIGINT NOT NULL,                   -- of its next attempt; or 0
    node            BIGINT REFERENCES nodes (fence) ON DELETE SET NULL, -- that is sending it, in a cluster
    attempts        BIGINT NOT NULL DEFAULT 0,
    -- The latest attempt.
    attempted_at    BIGINT NOT NULL DEFAULT 0,
    response_status BIGINT NOT NULL DEFAULT 0,
    error           TEXT   NOT NULL DEFAULT ''
);
CREATE INDEX deliveries_by_webhook ON deliveries (webhook_id, id);
CREATE INDEX deliveries_by_chat ON deliveries (chat_key);
CREATE INDEX deliveries_by_node ON deliveries (node) WHERE node IS NOT NULL;
CREATE INDEX deliveries_by_due ON deliveries (due_at) WHERE status = 'pending';
CREATE INDEX deliveries_pending ON deliveries (webhook_id, due_at) WHERE status = 'pending';
CREATE INDEX deliveries_ended ON deliveries (webhook_id, id) WHERE status <> 'pending';
