package db

import "context"

// TenantProviders returns the names of the providers that a tenant has chosen, by CLI. That under "" is for whichever CLI it fits.
func (db *DB) TenantProviders(ctx context.Context, id string) (map[string]string, error) {
	return queryMap(ctx, db, `SELECT cli, provider FROM tenant_providers WHERE tenant = $1`, id)
}

// SetTenantProviders changes those that are given. An empty name is removed. It is durable.
func (db *DB) SetTenantProviders(ctx context.Context, id string, byCLI map[string]string, entry AuditEntry) error {
	return db.write(ctx, durable, func(t *tx) {
		for cli, provider := range byCLI {
			if t.exec(`DELETE FROM tenant_providers WHERE tenant = $1 AND cli = $2`, id, cli); provider != "" {
				t.exec(`INSERT INTO tenant_providers (tenant, cli, provider) VALUES ($1, $2, $3)`, id, cli, provider)
			}
		}
		t.insertAudit(entry)
	})
}
