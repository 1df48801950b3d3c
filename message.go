package berth

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"time"

	"github.com/berth/berth/event"
)

// A Post is a message for a chat's queue.
type Post struct {
	Message
	WhenBusy event.WhenBusy `json:"when_busy,omitempty" enum:"queue,steer,interrupt,reject" doc:"What becomes of it if a turn is running. By default, queue."`
}

// A PostedMessage is the record of a [Post].
type PostedMessage struct {
	ID        string         `json:"id" doc:"Its message_id, or else one that the server made."`
	Text      string         `json:"message"`
	Files     []string       `json:"files,omitempty" doc:"Their names or paths."`
	WhenBusy  event.WhenBusy `json:"when_busy" enum:"queue,steer,interrupt,reject"`
	Status    string         `json:"status" enum:"waiting,started,withdrawn"`
	Turn      int            `json:"turn,omitempty" doc:"The turn that it began or joined."`
	Seq       int64          `json:"seq" doc:"Of its message.accepted event."`
	CreatedAt time.Time      `json:"created_at"`
}

// ErrWithdrawn ends [Chat.FollowMessage] for a message that a client has withdrawn.
var ErrWithdrawn = errors.New("the message was withdrawn")

// Post stores a message, and returns at once. The agent gets it exactly once, whether or not a client stays connected.
func (c *Chat) Post(ctx context.Context, p Post) (posted PostedMessage, _ error) {
	resp, err := c.client.sendJSON(ctx, http.MethodPost, c.path("/messages"), p, http.Header{"Idempotency-Key": {cmp.Or(p.IdempotencyKey, rand.Text())}})
	if err != nil {
		return posted, err
	}
	defer resp.Body.Close()
	err = json.NewDecoder(resp.Body).Decode(&posted)
	return posted, err
}

// FollowMessage yields the events of the turn that a posted message begins or joins, from that point up to [event.TurnFinished].
// If the message could not begin a turn, the error is an [*event.Failure].
func (c *Chat) FollowMessage(ctx context.Context, m PostedMessage) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		var taken bool
		for e, err := range c.Follow(ctx, m.Seq) {
			var last bool
			switch d := e.Data.(type) {
			case event.TurnStarted:
				taken = d.Queued && d.MessageID == m.ID
			case event.MessageDelivered:
				taken = taken || d.ID == m.ID
			case event.MessageWithdrawn:
				if !taken && d.ID == m.ID {
					if err = ErrWithdrawn; d.Error != nil {
						err = d.Error
					}
				}
			case event.TurnFinished:
				last = taken
			}
			if (taken || err != nil) && !yield(e, err) || last || err != nil {
				return
			}
		}
	}
}

// Queue returns the messages that wait, in the order in which they will run.
func (c *Chat) Queue(ctx context.Context) ([]PostedMessage, error) {
	var list struct{ Messages []PostedMessage }
	err := c.client.call(ctx, http.MethodGet, c.path("/messages"), nil, &list)
	return list.Messages, err
}

// Posted returns the record of the last message that was posted with an id.
func (c *Chat) Posted(ctx context.Context, id string) (PostedMessage, error) {
	var posted PostedMessage
	err := c.client.call(ctx, http.MethodGet, c.path("/messages/"+url.PathEscape(id)), nil, &posted)
	return posted, err
}

// Withdraw takes a message out of the queue. One that the agent has already got gives an [*Error] with the code "message_started".
func (c *Chat) Withdraw(ctx context.Context, id string) error {
	return c.client.call(ctx, http.MethodDelete, c.path("/messages/"+url.PathEscape(id)), nil, nil)
}
