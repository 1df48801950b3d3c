package db

import (
	"context"
	"database/sql"
	"math"
	"time"

	"github.com/tidwall/gjson"
)

// A Milestone is an event that begins or ends a turn, a tool or a call, without its content.
type Milestone struct {
	Type           string
	Time           time.Time
	ID, Name, Kind string
	ToolID         string // of the tool within which it happens, or that it holds up
	IsError        bool
}

// Milestones returns a turn's milestones, in order.
func (db *DB) Milestones(ctx context.Context, turn Turn) ([]Milestone, error) {
	return query(ctx, db, scanMilestone, `SELECT type, data FROM events WHERE chat_key = $1
		AND seq >= $2 AND seq < COALESCE((SELECT first_seq FROM turns WHERE chat_key = $1 AND number = $3), $4)
		AND type IN ('turn.started', 'turn.finished', 'tool.started', 'tool.finished', 'call.requested', 'call.answered') ORDER BY seq`,
		turn.ChatKey, turn.FirstSeq, turn.Number+1, int64(math.MaxInt64))
}

// scanMilestone does not decode the event, since most of that is a tool's input or output.
func scanMilestone(rows *sql.Rows, m *Milestone) error {
	var data sql.RawBytes
	if err := rows.Scan(&m.Type, &data); err != nil {
		return err
	}
	field := func(name string) gjson.Result { return gjson.GetBytes(data, name) }
	m.Time, m.ID = field("time").Time(), field("id").Str
	switch m.Type {
	case "tool.started":
		m.Name, m.Kind, m.ToolID = field("name").Str, field("kind").Str, field("parent_id").Str
	case "call.requested":
		m.Kind, m.ToolID = field("kind").Str, field("tool_id").Str
	case "tool.finished":
		m.IsError = field("is_error").Bool()
	}
	return nil
}

// SetTimeline replaces [Turn.Timeline] of a running turn.
func (db *DB) SetTimeline(ctx context.Context, chatKey string, number int, timeline string) error {
	return db.write(ctx, quick, func(t *tx) {
		t.exec(`UPDATE turns SET timeline = $3 WHERE chat_key = $1 AND number = $2 AND status = 'running'`, chatKey, number, timeline)
	})
}
