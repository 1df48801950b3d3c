package db

import (
	"context"
	"encoding/json"
	"log/slog"
)

// SealChats encrypts, with seal, the settings of each chat that still has them in plain text. If there were any, it then
// rewrites the database's files, whose free pages contain the old text.
func (db *DB) SealChats(ctx context.Context, seal func(Chat) (json.RawMessage, error)) error {
	for found := false; ; found = true {
		chats, err := db.chats(ctx, `WHERE c.unsealed ORDER BY c.chat_key LIMIT 100`)
		if err != nil {
			return err
		}
		if len(chats) == 0 {
			if found {
				db.scrub(ctx)
			}
			return nil
		}
		sealed := make([]string, len(chats))
		for i, c := range chats {
			settings, err := seal(c)
			if err != nil {
				return err
			}
			sealed[i] = string(settings)
		}
		err = db.write(ctx, durable, func(t *tx) {
			for i, c := range chats { // One that another node has changed meanwhile is left for the next round.
				t.exec(`UPDATE chats SET settings = $2, unsealed = FALSE WHERE chat_key = $1 AND settings = $3`, c.Key, sealed[i], string(c.Settings))
			}
		})
		if err != nil {
			return err
		}
	}
}

// scrub rewrites the database to erase old text from free pages. That needs disk space for a copy, so a failure is only logged.
func (db *DB) scrub(ctx context.Context) {
	connection, statements := db.connections(), `VACUUM FULL chats`
	if f, ok := db.engine.(*file); ok {
		connection, statements = f.writer, `VACUUM; PRAGMA wal_checkpoint(TRUNCATE)`
	}
	if _, err := connection.ExecContext(ctx, statements); err != nil {
		slog.Warn("chats' secrets are sealed, but old copies may remain in the database's free space: stop the server and run this SQL", "sql", statements, "err", err)
	}
}
