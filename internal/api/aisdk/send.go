package aisdk

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"mime"
	"slices"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/store"
)

// send starts the turn for a user's message. If the chat has had that message,
// the request is a repeat, or else it regenerates or edits it.
func (s *server) send(ctx context.Context, c chat.Chat, q request) (v view, err error) {
	last := q.last()
	m := chat.Message{ID: last.ID, Text: last.text(), History: earlier(q.Messages), Update: q.update, Pair: api.Pair(q.RelaySessionID, q.RelayToken)}
	digest := fmt.Sprintf("%x", sha256.Sum256(encode([]any{last.ID, last.Parts})))
	if last.ID != "" { // The number is for a repeat that comes before its turn is on record.
		m.IdempotencyKey = fmt.Sprint(c.Turns, " ", digest)
	}
	line, err := s.Chats.Line(ctx, c)
	if err != nil {
		return v, err
	}
	old, started, err := s.find(ctx, line, last.ID)
	if err != nil {
		return v, err
	}
	if m.Files, err = s.attachments(c, last, old, started); err != nil {
		return v, err
	}
	if err := cmp.Or(m.Check(), s.TakePair(ctx, c, m.Pair)); err != nil {
		return v, err
	}
	latest := old // The provider retries a message with no rewind, so the line may have it more than once.
	for _, turn := range line {
		if turn.Parent == latest.Number && isRetry(latest, turn) {
			latest = turn
		}
	}
	// A retry after an error or a stop names its message, as an edit does.
	again := q.Trigger == "regenerate-message" || q.MessageID == last.ID && (latest.Number != c.Turns || unsuccessful(latest))
	same := strings.HasSuffix(old.IdempotencyKey, digest) || started.Message == m.Text && len(m.Files)+len(started.Files) == 0
	switch {
	case old.Number == 0:
		m.ReplaceWaiting = true
	case userID(old) == last.ID && same && !again:
		return view{turn: latest}, nil
	default:
		if len(m.History) == 0 && userID(old) == last.ID { // The client sent its last message alone.
			m.History = started.History
		}
		m.Redo, m.DiscardUnsaved = old.Number, q.DiscardUnsaved
	}
	v.turn, err = s.Chats.Send(ctx, c, m)
	return v, err
}

// find returns the turn of the line that began with a message, or that had it as history.
func (s *server) find(ctx context.Context, line []store.Turn, id string) (store.Turn, event.TurnStarted, error) {
	if len(line) == 0 || id == "" {
		return store.Turn{}, event.TurnStarted{}, nil
	}
	i := slices.IndexFunc(line, func(turn store.Turn) bool { return userID(turn) == id })
	turn := line[max(i, 0)]
	started, err := s.Chats.Log().Started(ctx, turn)
	if i < 0 && !slices.ContainsFunc(started.History, func(m event.EarlierMessage) bool { return m.ID == id }) {
		return store.Turn{}, event.TurnStarted{}, err
	}
	return turn, started, err
}

// earlier returns what was said before the last message.
func earlier(messages []message) (history []event.EarlierMessage) {
	for _, m := range messages[:len(messages)-1] {
		if text := m.text(); text != "" && (m.Role == "user" || m.Role == "assistant") {
			history = append(history, event.EarlierMessage{ID: m.ID, Role: m.Role, Text: text})
		}
	}
	return history
}

// attachments returns a message's files. old is the turn that had the message before, if any.
func (s *server) attachments(c chat.Chat, m message, old store.Turn, started event.TurnStarted) (list []chat.Attachment, _ error) {
	for _, p := range m.Parts {
		if p.Type != "file" || len(list) > chat.MaxAttachments { // One more is enough to be refused.
			continue
		}
		extensions, _ := mime.ExtensionsByType(p.MediaType)
		name, err := chat.UploadPath(cmp.Or(p.Filename, "attachment"+append(extensions, "")[0]))
		if err != nil {
			return nil, err
		}
		a := chat.Attachment{Path: name, Open: s.OpenURL(c, p.URL)}
		if slices.Contains(started.Files, a.Path) && !strings.HasPrefix(p.URL, "data:") { // a link from the stored history
			a.Open = s.openAttached(c, old, a.Path)
		}
		list = append(list, a)
	}
	return list, nil
}

func (s *server) openAttached(c chat.Chat, turn store.Turn, path string) api.Opener {
	return func(ctx context.Context) (io.ReadCloser, error) {
		file, _, err := s.Chats.Attachment(ctx, c, turn.Number, path)
		if err != nil {
			return nil, err
		}
		return file.Open()
	}
}
