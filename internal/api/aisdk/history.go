package aisdk

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/agent/eventlog"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/media"
)

// history returns the conversation as UI messages. A running turn has only its
// user's message: the resume route gives the rest.
func (s *server) history(w http.ResponseWriter, r *http.Request) error {
	c, err := api.Chat(r.Context(), s.Chats, r.PathValue("id"))
	if err != nil {
		return err
	}
	s.Chats.Warm(c)
	branch, err := s.Chats.ActiveBranch(r.Context(), c)
	if err != nil {
		return err
	}
	reply := struct {
		Messages    []message `json:"messages"`
		ResumeAfter *int64    `json:"resume_after,omitempty"`
		LastSeq     int64     `json:"last_seq"`
	}{Messages: []message{}, LastSeq: c.LastSeq}
	for i, turn := range branch {
		started, err := s.Chats.Log().Started(r.Context(), turn)
		if err != nil {
			return err
		}
		for i, earlier := range started.History {
			id := cmp.Or(earlier.ID, fmt.Sprint("earlier_", i+1))
			reply.Messages = append(reply.Messages, message{ID: id, Role: earlier.Role, Parts: []*part{{Type: "text", Text: earlier.Text}}})
		}
		if started.Compact && turn.Status == string(event.Completed) {
			if err := s.noteCompaction(r.Context(), turn, reply.Messages); err != nil {
				return err
			}
		}
		if started.Compact || i+1 < len(branch) && isRetry(turn, branch[i+1]) {
			continue
		}
		reply.Messages = append(reply.Messages, s.userMessages(r, c, turn)(userID(turn), started.Message, started.Files))
		if turn.Status == "running" {
			reply.ResumeAfter = new(turn.FirstSeq - 1)
			break
		}
		rest, err := s.afterStart(r, c, turn)
		if err != nil {
			return err
		}
		reply.Messages = append(reply.Messages, rest...)
	}
	return api.WriteJSON(w, http.StatusOK, reply)
}

// isRetry reports whether next sends the message of turn again, after that failed or was cancelled.
func isRetry(turn, next db.Turn) bool {
	return turn.MessageID != "" && turn.MessageID == next.MessageID && unsuccessful(turn)
}

func unsuccessful(turn db.Turn) bool {
	return turn.Status == string(event.Failed) || turn.Status == string(event.Cancelled)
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

// afterStart returns the messages that follow a finished turn's first: the answer, and any that joined the turn.
func (s *server) afterStart(r *http.Request, c chat.Chat, turn db.Turn) ([]message, error) {
	var events []event.Event
	for e, err := range eventlog.Decode(s.Chats.Log().FollowTurn(r.Context(), turn, 0)) {
		if err != nil {
			return nil, err
		}
		switch d := e.Data.(type) {
		case event.ToolOutput: // No part shows it.
		case event.BlockRetracted:
			events = slices.DeleteFunc(events, func(earlier event.Event) bool { return inBlock(earlier.Data, d.ID) })
		default:
			events = append(events, e)
		}
	}
	b, t := newBuilder(), s.translator(r, c, turn)
	t.pending = func(string) bool { return false }
	for _, e := range events {
		for _, chunk := range t.next(e) {
			b.add(chunk)
		}
	}
	return split(b.message, b.steers), nil
}

func inBlock(data event.Data, id string) bool {
	switch d := data.(type) {
	case event.TextDelta:
		return d.ID == id
	case event.ReasoningDelta:
		return d.ID == id
	}
	return false
}
