// Package tenant carries, in a context, the tenant for whom work is done.
//
// The store stamps each new row with it, and finds an id that a client has
// given only among that tenant's rows. With none, it finds and stores nothing.
package tenant

import "context"

// Operator is the tenant of the admin key, and of what the server makes for itself.
const Operator = "default"

type key struct{}

// With returns a context for work on behalf of a tenant.
func With(ctx context.Context, id string) context.Context { return context.WithValue(ctx, key{}, id) }

// Of returns the tenant of ctx, or "".
func Of(ctx context.Context) string {
	id, _ := ctx.Value(key{}).(string)
	return id
}
