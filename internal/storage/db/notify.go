package db

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// MaxNotification is the most bytes that PostgreSQL takes in a notification.
const MaxNotification = 7999

// Notify sends a notification to every node that is listening now. It is kept out of write transactions, because
// PostgreSQL serializes the commits of those that notify.
func (l *Lease) Notify(ctx context.Context, notification string) error {
	_, err := l.control.pool.ExecContext(ctx, `SELECT pg_notify('berth', $1)`, notification)
	return err
}

// Listen passes each notification to handle, until ctx ends or the connection is lost.
func (l *Lease) Listen(ctx context.Context, handle func(notification string)) error {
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
		handle(n.Payload)
	}
}
