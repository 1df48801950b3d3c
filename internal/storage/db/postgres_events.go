package db

import (
	"context"

	"github.com/berth/berth/internal/base/tenant"
)

const insertEventArrays = `INSERT INTO events (chat_key, tenant, seq, turn, type, data, call_id) SELECT $1, $2, seq, turn, type, data, NULLIF(call_id, '')
	FROM unnest($3::BIGINT[], $4::BIGINT[], $5::TEXT[], $6::TEXT[], $7::TEXT[]) AS e (seq, turn, type, data, call_id)`

func eventArrays(ctx context.Context, chatKey string, events []Event) []any {
	var seqs, turns []int64
	var types, data, calls []string
	for _, e := range events {
		seqs, turns = append(seqs, e.Seq), append(turns, int64(e.Turn))
		types, data, calls = append(types, e.Type), append(data, string(e.JSON)), append(calls, e.CallID)
	}
	return []any{chatKey, tenant.Of(ctx), seqs, turns, types, data, calls}
}

// append is the most frequent write, so it is a single statement that includes the fence check and the commit. It is
// idempotent, so it needs no receipt.
func (db *postgres) append(ctx context.Context, chatKey string, events []Event) error {
	var fence int64
	if db.lease != nil {
		fence = db.lease.Fence
	}
	allowed, err := query(ctx, db, scanInt, `WITH lease AS (SELECT fence FROM nodes WHERE fence = $8 FOR KEY SHARE),
		allowed AS (SELECT 1 WHERE $8 = 0 OR EXISTS (SELECT FROM lease)),
		added AS (`+insertEventArrays+`, allowed ON CONFLICT DO NOTHING)
		SELECT * FROM allowed`, append(eventArrays(ctx, chatKey, events), fence)...)
	_, err = first(allowed, err, ErrFenced)
	return err
}
