// Package ident makes identifiers.
package ident

import (
	"context"
	"crypto/rand"
	"strings"
)

// New returns prefix, an underscore and 100 random bits.
func New(prefix string) string {
	return prefix + "_" + strings.ToLower(rand.Text()[:20])
}

type requestKey struct{}

// WithRequest returns a context for the work of a request with that id.
func WithRequest(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, requestKey{}, id)
}

// Request returns the id of the request that ctx comes from, or "".
func Request(ctx context.Context) string {
	id, _ := ctx.Value(requestKey{}).(string)
	return id
}
