package db

import (
	"context"
	"database/sql"
	"time"

	"github.com/berth/berth/internal/base/tenant"
)

// Usage is what a tenant has used on one day.
type Usage struct {
	Tenant, Day string

	Turns, FailedTurns     int64
	TextTurns, FirstTextMs int64 // the turns that produced text, and the sum of their times to first text

	ModelCalls, InputTokens, OutputTokens int64
}

// Day names the day of t, in UTC.
func Day(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// AddUsage adds u to today's usage of the tenant of ctx, and its tokens to a chat's.
func (db *DB) AddUsage(ctx context.Context, chatKey string, u Usage) error {
	return db.write(ctx, additive, func(t *tx) {
		t.exec(`INSERT INTO daily_usage AS u (tenant, day, turns, failed_turns, text_turns, first_text_ms, model_calls, input_tokens, output_tokens)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (tenant, day) DO UPDATE SET
			turns = u.turns + $3, failed_turns = u.failed_turns + $4, text_turns = u.text_turns + $5, first_text_ms = u.first_text_ms + $6,
			model_calls = u.model_calls + $7, input_tokens = u.input_tokens + $8, output_tokens = u.output_tokens + $9`,
			t.tenant(), Day(Now()), u.Turns, u.FailedTurns, u.TextTurns, u.FirstTextMs, u.ModelCalls, u.InputTokens, u.OutputTokens)
		if tokens := u.InputTokens + u.OutputTokens; tokens > 0 {
			t.exec(`UPDATE chats SET tokens = tokens + $2 WHERE chat_key = $1`, chatKey, tokens)
		}
	})
}

// TokensUsed returns a chat's total tokens, and today's tokens of the tenant of ctx.
func (db *DB) TokensUsed(ctx context.Context, chatKey string) (chat, today int64, _ error) {
	list, err := query(ctx, db, func(rows *sql.Rows, n *[2]int64) error { return rows.Scan(&n[0], &n[1]) },
		`SELECT tokens, COALESCE((SELECT input_tokens + output_tokens FROM daily_usage WHERE tenant = $2 AND day = $3), 0) FROM chats WHERE chat_key = $1`,
		chatKey, tenant.Of(ctx), Day(Now()))
	n, err := first(list, err, ErrChatDeleted)
	return n[0], n[1], err
}

// Usages returns a tenant's usage, or all tenants' for "", from one day to another, oldest first.
func (db *DB) Usages(ctx context.Context, tenant, from, to string) ([]Usage, error) {
	return query(ctx, db, func(rows *sql.Rows, u *Usage) error {
		return rows.Scan(&u.Tenant, &u.Day, &u.Turns, &u.FailedTurns, &u.TextTurns, &u.FirstTextMs, &u.ModelCalls, &u.InputTokens, &u.OutputTokens)
	}, `SELECT tenant, day, turns, failed_turns, text_turns, first_text_ms, model_calls, input_tokens, output_tokens FROM daily_usage
		WHERE $1 IN ('', tenant) AND day BETWEEN $2 AND $3 ORDER BY day, tenant`, tenant, from, to)
}
