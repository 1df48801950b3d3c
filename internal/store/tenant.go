package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/berth/berth/internal/fault"
)

// A Tenant owns chats, sandboxes and snapshots.
type Tenant struct {
	ID        string
	Limits    Limits
	CreatedAt time.Time
}

// Limits are a tenant's own. A nil one is the server's default, and zero is none.
type Limits struct {
	DailyTokens *int64 `json:"daily_tokens,omitempty"`
	ChatTokens  *int64 `json:"chat_tokens,omitempty"`
	Live        *int64 `json:"live,omitempty"`
	Rate        *int64 `json:"rate,omitempty"`
}

// NoTenant is the error for a tenant that is not there, or not the caller's to see.
func NoTenant(id string) error {
	return fault.NotFound.New("tenant_not_found", "There is no tenant %.80q.", id)
}

const selectTenants = `SELECT id, limits, created_at FROM tenants `

func scanTenant(rows *sql.Rows, t *Tenant) error {
	return rows.Scan(&t.ID, asJSON{&t.Limits}, millis{&t.CreatedAt})
}

// Tenant returns a tenant by its id.
func (db *DB) Tenant(ctx context.Context, id string) (Tenant, error) {
	list, err := query(ctx, db, scanTenant, selectTenants+`WHERE id = $1`, id)
	return first(list, err, NoTenant(id))
}

// Tenants returns them all, by id.
func (db *DB) Tenants(ctx context.Context) ([]Tenant, error) {
	return query(ctx, db, scanTenant, selectTenants+`ORDER BY id`)
}

// UpdateTenant stores a tenant's limits, unless they are nil, and its sealed
// model keys, of which an empty one is removed. It is durable.
func (db *DB) UpdateTenant(ctx context.Context, id string, limits *Limits, sealed map[string]string, entry AuditEntry) error {
	return db.write(ctx, durable, func(t *tx) {
		if limits != nil {
			t.exec(`UPDATE tenants SET limits = $2 WHERE id = $1`, id, asJSON{limits})
		}
		for provider, key := range sealed {
			if t.exec(`DELETE FROM model_keys WHERE tenant = $1 AND provider = $2`, id, provider); key != "" {
				t.exec(`INSERT INTO model_keys (tenant, provider, sealed) VALUES ($1, $2, $3)`, id, provider, key)
			}
		}
		t.insertAudit(entry)
	})
}

// ModelKeys returns a tenant's sealed model keys, by provider.
func (db *DB) ModelKeys(ctx context.Context, id string) (map[string]string, error) {
	return queryMap(ctx, db, `SELECT provider, sealed FROM model_keys WHERE tenant = $1`, id)
}

// A Key lets a client act for a tenant. The key itself is never stored.
type Key struct {
	ID, Tenant, Name     string
	CreatedAt, RevokedAt time.Time
}

const selectKeys = `SELECT id, tenant, name, created_at, revoked_at FROM keys `

func scanKey(rows *sql.Rows, k *Key) error {
	return rows.Scan(&k.ID, &k.Tenant, &k.Name, millis{&k.CreatedAt}, millis{&k.RevokedAt})
}

func noKey(id string) error { return fault.NotFound.New("key_not_found", "There is no key %.80q.", id) }

// CreateKey stores k, and its tenant if that is new. It is durable.
func (db *DB) CreateKey(ctx context.Context, k Key, hash string, entry AuditEntry) error {
	return db.write(ctx, durable, func(t *tx) {
		now := k.CreatedAt.UnixMilli()
		t.exec(`INSERT INTO tenants (id, limits, created_at) VALUES ($1, '{}', $2) ON CONFLICT DO NOTHING`, k.Tenant, now)
		t.exec(`INSERT INTO keys (id, tenant, name, hash, created_at, revoked_at) VALUES ($1, $2, $3, $4, $5, 0)`, k.ID, k.Tenant, k.Name, hash, now)
		t.insertAudit(entry)
	})
}

// Key returns a key by its id.
func (db *DB) Key(ctx context.Context, id string) (Key, error) {
	list, err := query(ctx, db, scanKey, selectKeys+`WHERE id = $1`, id)
	return first(list, err, noKey(id))
}

// KeyByHash returns a key by its hash.
func (db *DB) KeyByHash(ctx context.Context, hash string) (Key, error) {
	list, err := query(ctx, db, scanKey, selectKeys+`WHERE hash = $1`, hash)
	return first(list, err, noKey(""))
}

// Keys returns a tenant's keys, or with "" all, newest first.
func (db *DB) Keys(ctx context.Context, tenant string) ([]Key, error) {
	return query(ctx, db, scanKey, selectKeys+`WHERE $1 IN ('', tenant) ORDER BY created_at DESC, id`, tenant)
}

// RevokeKey revokes a key, unless that has been done. It is durable.
func (db *DB) RevokeKey(ctx context.Context, id string, entry AuditEntry) error {
	return db.write(ctx, durable, func(t *tx) {
		if t.exec(`UPDATE keys SET revoked_at = $2 WHERE id = $1 AND revoked_at = 0`, id, Now().UnixMilli()) > 0 {
			t.insertAudit(entry)
		}
	})
}

// RevokedKeys returns those of some keys that have been revoked. It needs PostgreSQL.
func (db *DB) RevokedKeys(ctx context.Context, ids []string) ([]string, error) {
	return query(ctx, db, scanString, `SELECT id FROM keys WHERE id = ANY($1) AND revoked_at > 0`, ids)
}
