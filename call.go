package berth

import (
	"context"
	"net/http"
	"net/url"

	"github.com/berth/berth/event"
)

// PendingCalls are the calls that wait for an answer.
type PendingCalls struct {
	Calls   []event.Event `json:"calls" doc:"Their call.requested events, oldest first."`
	LastSeq int64         `json:"last_seq" doc:"Later calls are in the events after this one."`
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
