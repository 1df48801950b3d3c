package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// MaxNotice is the most bytes that PostgreSQL takes in a notification.
const MaxNotice = 7999

// Notify sends a notice to every node that is listening just now. It is no part
// of a write, since PostgreSQL commits those that notify one at a time.
func (l *Lease) Notify(ctx context.Context, notice string) error {
	_, err := l.control.pool.ExecContext(ctx, `SELECT pg_notify('berth', $1)`, notice)
	return err
}

// Listen passes each notice to heard, until ctx ends or the connection is lost.
func (l *Lease) Listen(ctx context.Context, heard func(notice string)) error {
	conn, err := pgx.ConnectConfig(ctx, l.control.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, `LISTEN berth`); err != nil {
		return err
	}
	for {
		n, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		heard(n.Payload)
	}
}

// LastSeqs returns the number of the last event of each of some chats, but for those that are gone. It needs PostgreSQL.
func (db *DB) LastSeqs(ctx context.Context, chatKeys []string) (map[string]string, error) {
	return queryMap(ctx, db, `SELECT chat_key, COALESCE((SELECT MAX(seq) FROM events WHERE chat_key = c.chat_key), 0)
		FROM chats c WHERE chat_key = ANY($1)`, chatKeys)
}
