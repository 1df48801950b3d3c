package berth

import (
	"context"
	"net/http"
	"time"
)

// A Scope is a right that a chat token has only if it is named.
type Scope string

// The scopes.
const (
	ScopePreview  Scope = "preview"  // list ports; make, list and revoke previews
	ScopeDiffs    Scope = "diffs"    // read diffs and archives, and follow changes to files
	ScopeWrite    Scope = "write"    // write, rename and delete below /workspace
	ScopeRewind   Scope = "rewind"   // go back to another turn
	ScopeServices Scope = "services" // manage services, which run any command, and read their logs
	ScopeTerminal Scope = "terminal" // open a shell
)

// TokenOptions describe a chat token.
type TokenOptions struct {
	TTLSeconds int     `json:"ttl_seconds,omitempty" minimum:"1" maximum:"86400" doc:"By default, 900."`
	Scopes     []Scope `json:"scopes,omitempty" enum:"preview,diffs,write,rewind,services,terminal" doc:"Rights beyond those of every token."`
}

// A Token opens one chat for a while, and is safe to give to that chat's user.
// It can send, follow, answer calls, cancel and download there, and do what its scopes allow.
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
