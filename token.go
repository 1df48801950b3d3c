package berth

import (
	"context"
	"net/http"
	"time"
)

// TokenOptions describe a chat token.
type TokenOptions struct {
	TTLSeconds int `json:"ttl_seconds,omitempty" minimum:"1" maximum:"86400" doc:"By default, 900."`
}

// A Token opens one chat for a while, and is safe to give to that chat's user.
// It can send, follow, answer calls, cancel and download there, and nothing else.
type Token struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}

// NewToken makes a token for the chat, which stands in for the key in a browser.
func (c *Chat) NewToken(ctx context.Context, opts TokenOptions) (Token, error) {
	var token Token
	err := c.client.call(ctx, http.MethodPost, c.path("/tokens"), opts, &token)
	return token, err
}
