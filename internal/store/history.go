package store

import (
	"context"
	"errors"
	"time"
)

// ForkChat stores c, a new chat, with a copy of the turns of another up to and
// including at. It is durable.
func (db *DB) ForkChat(ctx context.Context, c *Chat, at Turn) error {
	return db.createChat(ctx, durable, c, Snapshot{}, func(t *tx) {
		t.exec(`INSERT INTO turns (chat_key, tenant, number, parent, first_seq, message_id, start_id, status, diagnostics, snapshot_id, session, remembered)
			SELECT $1, tenant, number, parent, first_seq, message_id, start_id, status, diagnostics, snapshot_id, session, remembered FROM turns WHERE chat_key = $2 AND number <= $3`,
			c.Key, at.ChatKey, at.Number)
		copied := t.exec(`INSERT INTO events (chat_key, tenant, seq, turn, type, data, call_id) SELECT $1, tenant, seq, turn, type, data, call_id FROM events
			WHERE chat_key = $2 AND (turn < $3 OR turn = $3 AND type <> 'chat.rewound')`, c.Key, at.ChatKey, at.Number)
		if t.err == nil && copied == 0 && at.Number > 0 {
			t.err = ErrChatDeleted
		}
		t.moveTo(c.Key, at)
	})
}

// RewindChat takes a chat and its sandbox back to the end of a turn, and keeps
// left, the files that it leaves, unless that is zero. It is durable.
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
	if errors.Is(err, errForeignKey) {
		return ErrChatDeleted
	}
	return err
}

func (t *tx) moveTo(chatKey string, turn Turn) {
	t.exec(`UPDATE chats SET head = $2, session = $3, remembered = $4, updated_at = $5 WHERE chat_key = $1`,
		chatKey, turn.Number, turn.Session, turn.Remembered, Now().UnixMilli())
}

// StaleChats returns the next page of chats, by key, that have not changed since a time.
func (db *DB) StaleChats(ctx context.Context, since time.Time, after string) ([]Chat, error) {
	return db.chats(ctx, `WHERE c.updated_at < $1 AND c.chat_key > $2 ORDER BY c.chat_key LIMIT 100`, since.UnixMilli(), after)
}

// Touch records that a chat has been used.
func (db *DB) Touch(ctx context.Context, key string) error {
	return db.write(ctx, quick, func(t *tx) { t.exec(`UPDATE chats SET updated_at = $2 WHERE chat_key = $1`, key, Now().UnixMilli()) })
}

// SharesSandbox reports whether another chat has the sandbox of c.
func (db *DB) SharesSandbox(ctx context.Context, c Chat) (bool, error) {
	others, err := query(ctx, db, scanString, `SELECT chat_key FROM chats WHERE sandbox_id = $1 AND chat_key <> $2 LIMIT 1`, c.SandboxID, c.Key)
	return len(others) > 0, err
}

// Checkpoints returns, as of one moment, every checkpoint that something refers to.
func (db *DB) Checkpoints(ctx context.Context) ([]string, error) {
	return query(ctx, db, scanString, `SELECT checkpoint FROM snapshots WHERE checkpoint <> '' UNION SELECT head FROM sandboxes WHERE head <> ''`)
}

// PruneCheckpoints deletes the snapshots of turns that no chat or sandbox has any more.
func (db *DB) PruneCheckpoints(ctx context.Context) error {
	return db.write(ctx, durable, func(t *tx) {
		t.exec(`DELETE FROM snapshots WHERE kind = $1 AND NOT `+snapshotInUse, Checkpoint)
	})
}

// UsersOf names the chats, and else the snapshots and layers, that have a checkpoint.
func (db *DB) UsersOf(ctx context.Context, checkpoint string) ([]string, error) {
	chats, err := query(ctx, db, scanString, `SELECT 'the chat ' || id || ' of ' || tenant FROM chats
		WHERE sandbox_id IN (SELECT id FROM sandboxes WHERE head = $1)
		OR chat_key IN (SELECT chat_key FROM turns JOIN snapshots s ON s.id IN (snapshot_id, start_id) WHERE checkpoint = $1)`, checkpoint)
	if chats != nil || err != nil {
		return chats, err
	}
	return query(ctx, db, scanString, `SELECT id FROM snapshots WHERE checkpoint = $1 UNION SELECT id FROM sandboxes WHERE head = $1
		UNION SELECT s.id FROM snapshots s JOIN layers l ON s.content LIKE '%"' || l.id || '"%' WHERE l.checkpoint = $1`, checkpoint)
}
