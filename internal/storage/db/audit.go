package db

import (
	"cmp"
	"context"
	"database/sql"
	"time"
)

// keepAudit is how long an entry is kept.
const keepAudit = 366 * 24 * time.Hour

// An AuditEntry records who did what.
type AuditEntry struct {
	ID                                     string    // set when it is stored; sorts by age
	Time                                   time.Time // set when it is stored
	Tenant, Actor, Action, Subject, Detail string
}

// AddAudit stores an entry.
func (db *DB) AddAudit(ctx context.Context, e AuditEntry) error {
	return db.write(ctx, additive, func(t *tx) { t.insertAudit(e) })
}

func (t *tx) insertAudit(e AuditEntry) {
	t.exec(`DELETE FROM audit WHERE created_at < $1`, Now().Add(-keepAudit).UnixMilli())
	t.exec(`INSERT INTO audit (id, tenant, actor, action, subject, detail, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		newSortedKey(), e.Tenant, e.Actor, e.Action, e.Subject, e.Detail, Now().UnixMilli())
}

// Audit returns a page of a tenant's entries, or of all tenants' for "", newest first. before, if set, is the last id of the previous page.
func (db *DB) Audit(ctx context.Context, tenant, before string, limit int) ([]AuditEntry, error) {
	whose := `tenant = $1`
	if tenant == "" {
		whose = `$1 = ''`
	}
	return query(ctx, db, func(rows *sql.Rows, e *AuditEntry) error {
		return rows.Scan(&e.ID, &e.Tenant, &e.Actor, &e.Action, &e.Subject, &e.Detail, millis{&e.Time})
	}, `SELECT id, tenant, actor, action, subject, detail, created_at FROM audit WHERE `+whose+` AND id < $2 ORDER BY id DESC LIMIT $3`,
		tenant, cmp.Or(before, "z"), limit)
}
