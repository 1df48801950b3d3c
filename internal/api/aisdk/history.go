package aisdk

import (
	"cmp"
	"net/http"
	"net/url"
	"path"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/media"
)

// history returns the conversation as UI messages: all of it, or with limit or cursor a page. A running turn has only
// its user's message: the resume route gives the rest.
func (s *server) history(w http.ResponseWriter, r *http.Request) error {
	c, err := api.Chat(r.Context(), s.Chats, r.PathValue("id"))
	if err != nil {
		return err
	}
	var page db.Page
	if query := r.URL.Query(); query.Has("limit") || query.Has("cursor") {
		if page, err = api.ReadPage(r); err != nil {
			return err
		}
	}
	if page.Cursor == "" {
		s.Chats.Warm(c)
	}
	reply := struct {
		Messages    []message `json:"messages"`
		Next        string    `json:"next,omitempty"`
		ResumeAfter *int64    `json:"resume_after,omitempty"`
		LastSeq     int64     `json:"last_seq"`
	}{LastSeq: c.LastSeq}
	var compacted *event.Context // what a compaction has left, until the message before it is reached
	reply.Messages, reply.Next, err = chat.Transcript(r.Context(), s.Chats, c, page, func(x chat.Exchange) []message {
		if x.Status == db.Running && !x.Silent() && page.Cursor == "" {
			reply.ResumeAfter = new(x.FirstSeq - 1)
		}
		if end, _ := x.Events[len(x.Events)-1].Data.(event.TurnFinished); x.Started.Compact && end.Status == event.Completed {
			compacted = cmp.Or(compacted, &end.Context)
		}
		messages := s.messagesOf(r, c, x)
		if compacted != nil && len(messages) > 0 {
			messages[len(messages)-1].setContext(*compacted)
			compacted = nil
		}
		return messages
	})
	return api.Reply(w, reply, err)
}

// messagesOf returns a turn's messages: the user's, and once it has ended the answer, with any that joined the turn.
func (s *server) messagesOf(r *http.Request, c chat.Chat, x chat.Exchange) (messages []message) {
	for i, earlier := range x.Started.History {
		messages = append(messages, message{ID: chat.EarlierID(earlier, i), Role: earlier.Role, Parts: []*part{{Type: "text", Text: earlier.Text}}})
	}
	if x.Silent() {
		return messages
	}
	messages = append(messages, s.userMessages(r, c, x.Turn)(chat.UserID(x.Turn), x.Started.Message, x.Started.Files))
	if x.Status == db.Running {
		return messages
	}
	b, t := newBuilder(), s.translator(r, c, x.Turn)
	t.pending = func(string) bool { return false }
	for _, e := range x.Events {
		for _, chunk := range t.next(e) {
			b.add(chunk)
		}
	}
	return append(messages, split(x.Number, b.message, b.steers)...)
}

// userMessages returns a function that makes the user's messages of a turn, with links to their files.
func (s *server) userMessages(r *http.Request, c chat.Chat, turn db.Turn) func(id, text string, files []string) message {
	return func(id, text string, files []string) message {
		m := message{ID: id, Role: "user"}
		for _, name := range files {
			_, snapshotID, err := s.Chats.AttachedFile(r.Context(), c, turn.Number, name)
			address := s.Link(r, chat.FileURL(snapshotID, name), s.LinkLifetime)
			if err != nil { // Only a checkpoint's files have links.
				address = s.Origin(r) + (&url.URL{Path: "/v1/chats/" + c.ID + "/files/" + name}).EscapedPath()
			}
			m.Parts = append(m.Parts, &part{Type: "file", Filename: path.Base(name), MediaType: media.Type(name, nil), URL: address})
		}
		if text != "" {
			m.Parts = append(m.Parts, &part{Type: "text", Text: text})
		}
		return m
	}
}
