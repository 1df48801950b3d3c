package db

import "context"

// ForkChat stores c, a new chat, with a copy of the turns of another up to and
// including at. It is durable.
func (db *DB) ForkChat(ctx context.Context, c *Chat, at Turn) error {
	return db.createChat(ctx, durable, c, Snapshot{}, func(t *tx) {
		t.exec(`INSERT INTO turns (chat_key, tenant, number, parent, first_seq, message_id, start_id, start_unsaved, status, diagnostics, snapshot_id, session, remembered, timeline)
			SELECT $1, tenant, number, parent, first_seq, message_id, start_id, start_unsaved, status, diagnostics, snapshot_id, session, remembered, timeline FROM turns WHERE chat_key = $2 AND number <= $3`,
			c.Key, at.ChatKey, at.Number)
		copied := t.exec(`INSERT INTO events (chat_key, tenant, seq, turn, type, data, call_id) SELECT $1, tenant, seq, turn, type, data, call_id FROM events
			WHERE chat_key = $2 AND seq <= (SELECT MAX(seq) FROM events WHERE chat_key = $2 AND turn = $3 AND type = 'turn.finished')`, c.Key, at.ChatKey, at.Number)
		if t.err == nil && copied == 0 && at.Number > 0 {
			t.err = ErrChatDeleted
		}
		t.moveTo(c.Key, at)
	})
}

// RewindChat takes a chat and its sandbox back to the end of a turn. It stores left, a snapshot of the replaced files,
// unless that is zero. It is durable.
func (db *DB) RewindChat(ctx context.Context, c Chat, to Turn, checkpoint string, left Snapshot, rewound Event) error {
	err := db.write(ctx, durable, func(t *tx) {
		if left.ID != "" {
			t.insertSnapshot(left)
			t.exec(`INSERT INTO rewinds (chat_key, snapshot_id, tenant) VALUES ($1, $2, $3)`, c.Key, left.ID, c.Tenant)
		}
		t.moveTo(c.Key, to)
		t.exec(`UPDATE sandboxes SET head = $2, epoch = epoch + 1 WHERE id = $1`, c.SandboxID, checkpoint)
		t.insertEvents(c.Key, []Event{rewound})
	})
	return onForeignKey(err, ErrChatDeleted)
}

func (t *tx) moveTo(chatKey string, turn Turn) {
	t.exec(`UPDATE chats SET head = $2, session = $3, remembered = $4, updated_at = $5 WHERE chat_key = $1`,
		chatKey, turn.Number, turn.Session, turn.Remembered, Now().UnixMilli())
}
