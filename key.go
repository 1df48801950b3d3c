package berth

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// KeyOptions describe a new key.
type KeyOptions struct {
	Tenant string `json:"tenant" doc:"Whose key it is. A tenant begins with its first key."`
	Name   string `json:"name,omitempty" doc:"To tell it from the tenant's others."`
}

// A Key lets a client act for a tenant.
type Key struct {
	ID        string    `json:"id"`
	Key       string    `json:"key,omitempty" doc:"The secret. It is shown only when the key is made."`
	Tenant    string    `json:"tenant"`
	Name      string    `json:"name"`
	CreatedAt time.Time `json:"created_at"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
}

// NewKey makes a key. It needs the admin key.
func (c *Client) NewKey(ctx context.Context, opts KeyOptions) (Key, error) {
	var key Key
	err := c.call(ctx, http.MethodPost, "/v1/keys", opts, &key)
	return key, err
}

// A KeyFilter selects keys.
type KeyFilter struct {
	Tenant string // by default, all
}

// Keys lists keys, newest first. It needs the admin key.
func (c *Client) Keys(ctx context.Context, filter KeyFilter) ([]Key, error) {
	var list struct{ Keys []Key }
	err := c.call(ctx, http.MethodGet, "/v1/keys?tenant="+url.QueryEscape(filter.Tenant), nil, &list)
	return list.Keys, err
}

// RevokeKey ends a key, with its chat tokens and its open streams. It needs the admin key.
func (c *Client) RevokeKey(ctx context.Context, id string) error {
	return c.call(ctx, http.MethodDelete, "/v1/keys/"+url.PathEscape(id), nil, nil)
}
