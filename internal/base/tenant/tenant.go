// Package tenant carries the current tenant in a context.
//
// Package db stamps each new row with that tenant, and looks up a client's id only among that tenant's rows. With no
// tenant, it finds and stores nothing.
package tenant

import "context"

// Operator is the tenant of the admin key, and of the resources that the server creates for itself.
const Operator = "default"

type key struct{}

// With returns a context for work on behalf of a tenant.
func With(ctx context.Context, id string) context.Context { return context.WithValue(ctx, key{}, id) }

// Of returns the tenant of ctx, or "".
func Of(ctx context.Context) string {
	id, _ := ctx.Value(key{}).(string)
	return id
}
