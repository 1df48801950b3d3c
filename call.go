package berth

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/berth/berth/event"
)

// PendingCalls are the calls that wait for an answer.
type PendingCalls struct {
	Calls   []event.Event `json:"calls" doc:"Their call.requested events, oldest first."`
	LastSeq int64         `json:"last_seq" doc:"Later calls are in the events after this one."`
}

// ClaimOptions ask for the running turn's calls of some names, so that no other client runs them too.
type ClaimOptions struct {
	ClientID  string   `json:"client_id" minLength:"1" maxLength:"200" doc:"Any text that no other client has."`
	MessageID string   `json:"message_id,omitempty" doc:"Of the last message that this client sent. The sender of the turn's message comes first."`
	Names     []string `json:"names" maxItems:"1000" doc:"Of tools, and approval:command, approval:edit or approval:mcp."`
}

// A Claim is what a client has been given.
type Claim struct {
	Names []string `json:"names" doc:"The calls of these names are its to run."`
}

// PageTools are the tools that a page has registered through WebMCP.
type PageTools struct {
	Tools []ClientTool `json:"tools"`
}

// Claim claims those of the names that no other client has. The claim lasts until the turn or ctx ends, or release is
// called, which the caller must do.
func (c *Chat) Claim(ctx context.Context, opts ClaimOptions) (_ Claim, release func(), _ error) {
	resp, err := c.client.sendJSON(ctx, http.MethodPost, c.path("/claims"), opts, nil)
	if err != nil {
		return Claim{}, nil, err
	}
	release = func() { _ = resp.Body.Close() }
	var claim Claim
	if err := json.NewDecoder(resp.Body).Decode(&claim); err != nil {
		release()
		return Claim{}, nil, fmt.Errorf("the claim cannot be read: %w", err)
	}
	return claim, release, nil
}

// SetPageTools replaces the client tools that come from the user's page, from the next turn on. The chat needs [Tools.WebMCP].
func (c *Chat) SetPageTools(ctx context.Context, tools []ClientTool) error {
	return c.client.call(ctx, http.MethodPut, c.path("/page-tools"), PageTools{append([]ClientTool{}, tools...)}, nil)
}

// Calls returns the calls that wait for an answer.
func (c *Chat) Calls(ctx context.Context) (PendingCalls, error) {
	var pending PendingCalls
	err := c.client.call(ctx, http.MethodGet, c.path("/calls"), nil, &pending)
	return pending, err
}

// Answer answers a call, and returns the answer that holds, which is the first.
// A call that has ended with none gives an [*Error] with the code "call_ended".
// It waits out a rate limit, since the turn cannot go on without the answer.
func (c *Chat) Answer(ctx context.Context, id string, answer event.Answer) (event.Answer, error) {
	var first event.Answer
	err := retryBusy(ctx, func() error {
		return c.client.call(ctx, http.MethodPost, c.path("/calls/"+url.PathEscape(id)), answer, &first)
	})
	return first, err
}
