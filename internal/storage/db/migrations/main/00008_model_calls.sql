-- +goose Up
-- A cost is a whole number of picodollars. As a double, a sum is exact up to $9,000, and never overflows.
-- priced_calls and priced_tokens say how much of a sum its cost covers.

-- One call to one provider. It outlives its chat.
CREATE TABLE model_calls (
    id                 TEXT             PRIMARY KEY,
    tenant             TEXT             NOT NULL REFERENCES tenants (id),
    chat_key           TEXT             NOT NULL,
    turn               BIGINT           NOT NULL,
    chat               TEXT             NOT NULL, -- the client's id
    app_user           TEXT             NOT NULL,
    agent              TEXT             NOT NULL,
    provider           TEXT             NOT NULL,
    model              TEXT             NOT NULL,
    status             TEXT             NOT NULL, -- 'running', or an event.Status. Only then is it in the sums.
    code               TEXT             NOT NULL,
    http_status        BIGINT           NOT NULL,
    request_id         TEXT             NOT NULL,
    tries              BIGINT           NOT NULL,
    began_us           BIGINT           NOT NULL, -- Unix microseconds
    first_byte_us      BIGINT           NOT NULL,
    took_us            BIGINT           NOT NULL,
    model_calls        BIGINT           NOT NULL,
    input_tokens       BIGINT           NOT NULL,
    output_tokens      BIGINT           NOT NULL,
    cache_read_tokens  BIGINT           NOT NULL,
    cache_write_tokens BIGINT           NOT NULL,
    reasoning_tokens   BIGINT           NOT NULL,
    estimated_calls    BIGINT           NOT NULL,
    priced_calls       BIGINT           NOT NULL,
    priced_tokens      BIGINT           NOT NULL,
    cost               DOUBLE PRECISION NOT NULL
);
CREATE INDEX model_calls_by_turn ON model_calls (chat_key, turn, began_us);

-- daily_usage, in parts. Turns and live time have no provider or model.
CREATE TABLE detailed_usage (
    tenant             TEXT             NOT NULL REFERENCES tenants (id),
    day                TEXT             NOT NULL,
    chat               TEXT             NOT NULL DEFAULT '',
    app_user           TEXT             NOT NULL DEFAULT '',
    agent              TEXT             NOT NULL DEFAULT '',
    provider           TEXT             NOT NULL DEFAULT '',
    model              TEXT             NOT NULL DEFAULT '',
    turns              BIGINT           NOT NULL,
    failed_turns       BIGINT           NOT NULL,
    text_turns         BIGINT           NOT NULL,
    first_text_ms      BIGINT           NOT NULL,
    live_ms            BIGINT           NOT NULL DEFAULT 0,
    model_calls        BIGINT           NOT NULL,
    input_tokens       BIGINT           NOT NULL,
    output_tokens      BIGINT           NOT NULL,
    cache_read_tokens  BIGINT           NOT NULL DEFAULT 0,
    cache_write_tokens BIGINT           NOT NULL DEFAULT 0,
    reasoning_tokens   BIGINT           NOT NULL DEFAULT 0,
    estimated_calls    BIGINT           NOT NULL DEFAULT 0,
    priced_calls       BIGINT           NOT NULL DEFAULT 0,
    priced_tokens      BIGINT           NOT NULL DEFAULT 0,
    cost               DOUBLE PRECISION NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant, day, chat, app_user, agent, provider, model)
);
CREATE INDEX detailed_usage_by_user ON detailed_usage (tenant, app_user, day);
INSERT INTO detailed_usage (tenant, day, turns, failed_turns, text_turns, first_text_ms, model_calls, input_tokens, output_tokens)
    SELECT tenant, day, turns, failed_turns, text_turns, first_text_ms, model_calls, input_tokens, output_tokens FROM daily_usage;

ALTER TABLE daily_usage ADD COLUMN live_ms BIGINT NOT NULL DEFAULT 0;
ALTER TABLE daily_usage ADD COLUMN cache_read_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE daily_usage ADD COLUMN cache_write_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE daily_usage ADD COLUMN reasoning_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE daily_usage ADD COLUMN estimated_calls BIGINT NOT NULL DEFAULT 0;
ALTER TABLE daily_usage ADD COLUMN priced_calls BIGINT NOT NULL DEFAULT 0;
ALTER TABLE daily_usage ADD COLUMN priced_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE daily_usage ADD COLUMN cost DOUBLE PRECISION NOT NULL DEFAULT 0;

ALTER TABLE chats ADD COLUMN model_calls BIGINT NOT NULL DEFAULT 0;
ALTER TABLE chats ADD COLUMN input_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE chats ADD COLUMN output_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE chats ADD COLUMN cache_read_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE chats ADD COLUMN cache_write_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE chats ADD COLUMN reasoning_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE chats ADD COLUMN estimated_calls BIGINT NOT NULL DEFAULT 0;
ALTER TABLE chats ADD COLUMN priced_calls BIGINT NOT NULL DEFAULT 0;
ALTER TABLE chats ADD COLUMN priced_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE chats ADD COLUMN cost DOUBLE PRECISION NOT NULL DEFAULT 0;

-- Its calls are in model_calls. That is not so for a fork's copy of a turn.
ALTER TABLE turns ADD COLUMN metered BOOLEAN NOT NULL DEFAULT FALSE;
