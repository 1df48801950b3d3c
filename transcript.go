package berth

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/berth/berth/event"
)

// A HistoryMessage is a whole message of a chat's conversation.
type HistoryMessage struct {
	ID        string        `json:"id"`
	Role      string        `json:"role" enum:"user,assistant"`
	Turn      int           `json:"turn" doc:"0 for what was said before berth had the chat."`
	Status    string        `json:"status,omitempty" enum:"running,completed,failed,cancelled" doc:"That of its turn."`
	Text      string        `json:"text" doc:"An answer's blocks have a blank line between them."`
	Files     []string      `json:"files,omitempty" doc:"The paths of those that came with a user's message."`
	Steered   bool          `json:"steered,omitempty" doc:"A user's message that joined a turn which another began."`
	Events    []event.Event `json:"events,omitempty" doc:"What happened in an answer. Each block of text or reasoning is one delta. The last answer of a finished turn ends with turn.finished."`
	CreatedAt time.Time     `json:"created_at"`
}

// A HistoryPage is a stretch of a chat's conversation.
type HistoryPage struct {
	Messages []HistoryMessage `json:"messages" doc:"Oldest first."`
	Next     string           `json:"next,omitempty" doc:"The cursor of the messages before these, if there may be any."`
	LastSeq  int64            `json:"last_seq" doc:"The chat's last event when the page was read. Follow the events after the first page's to go on."`
}

// HistoryOptions choose a page of a conversation.
type HistoryOptions struct {
	Limit  int    // the most messages, up to 500; by default 50
	Cursor string // the Next of the page before; by default, the page is the conversation's end
}

// History returns a page of the conversation, without the turns that a rewind has undone. Its cost does not grow with the chat.
func (c *Chat) History(ctx context.Context, opts HistoryOptions) (HistoryPage, error) {
	query := url.Values{"cursor": {opts.Cursor}}
	if opts.Limit != 0 {
		query.Set("limit", strconv.Itoa(opts.Limit))
	}
	var page HistoryPage
	err := c.client.call(ctx, http.MethodGet, c.path("/history?"+query.Encode()), nil, &page)
	return page, err
}
