package aisdk

import (
	"context"
	"net/http"
	"slices"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/api/prose"
	"github.com/berth/berth/internal/storage/db"
)

// steerPart is the type of the part that holds a message which has joined a turn. A response can write only one
// message, the assistant's, so the stream has the user's inside that one.
const steerPart = "data-steer"

// steer shows a message that has joined the turn, between two steps, where no reset removes it.
func (t *translator) steer(d event.MessageDelivered) {
	t.endStep()
	t.prose = prose.Stream{}
	m := t.userMessage(d.ID, d.Message, d.Files)
	m.Metadata = encode(map[string]bool{"steered": true})
	t.emit(chunk{Type: steerPart, ID: d.ID, Data: m})
}

// A queueChange says what has become of a posted message.
type queueChange struct {
	ID     string         `json:"id"`
	Status string         `json:"status"`
	Error  *event.Failure `json:"error,omitempty"`
}

// queueChanged tells a page that shows the waiting messages of a change. No message keeps the chunk.
func (t *translator) queueChanged(change queueChange) {
	t.emit(chunk{Type: "data-queue", Data: change, Transient: true})
}

// split returns a turn's answer as the messages that its steers cut it into, with the user's between them. The last
// has the metadata. useBerthChat cuts a streamed answer in the same way, and gives the pieces the same ids.
func split(turn int, answer message, steers []message) (messages []message) {
	piece, n := message{ID: answer.ID, Role: answer.Role}, 0
	for _, p := range answer.Parts {
		if p.Type != steerPart {
			piece.Parts = append(piece.Parts, p)
			continue
		}
		if len(piece.Parts) > 0 {
			messages = append(messages, piece)
		}
		messages = append(messages, steers[n])
		n++
		piece = message{ID: chat.AnswerID(turn, n), Role: answer.Role}
	}
	piece.Metadata = answer.Metadata
	return append(messages, piece)
}

// redoSteer rewrites a request that edits a steered message, or regenerates what followed it. Files can only go back
// to a turn's start. So it becomes the same request for the turn's own message, with all that the user said in that
// turn up to the steered one. Any other request is returned as it is.
func (s *server) redoSteer(r *http.Request, c chat.Chat, q request, branch []db.Turn) (request, error) {
	last, id := q.last(), q.MessageID
	if q.Trigger == regenerate {
		id = last.ID
	}
	if id == "" || slices.ContainsFunc(branch, func(turn db.Turn) bool { return chat.UserID(turn) == id || chat.UserID(turn) == last.ID }) {
		return q, nil
	}
	number, before, err := s.findSteer(r.Context(), c, id)
	if number == 0 || err != nil {
		return q, err
	}
	turn, err := s.Chats.Turn(r.Context(), c, number)
	if err != nil {
		return q, err
	}
	started, err := s.Chats.Log().Started(r.Context(), turn)
	if err != nil {
		return q, err
	}
	userMessage := s.userMessages(r, c, turn)
	whole := userMessage(chat.UserID(turn), started.Message, started.Files)
	for _, d := range before {
		whole.Parts = append(whole.Parts, userMessage(d.ID, d.Message, d.Files).Parts...)
	}
	whole.Parts = append(whole.Parts, last.Parts...)
	q.Messages, q.MessageID = []message{whole}, whole.ID
	return q, nil
}

// findSteer returns the number of the last turn that a message has joined, or zero, and the messages that joined it
// earlier. It also looks at turns that a rewind has left: a page still shows a message after it has been redone.
func (s *server) findSteer(ctx context.Context, c chat.Chat, id string) (turn int, before []event.MessageDelivered, _ error) {
	steers := make(map[int][]event.MessageDelivered)
	for page, err := range s.Chats.Log().Read(ctx, c.Key, 0) {
		if err != nil {
			return 0, nil, err
		}
		for _, stored := range page {
			if stored.Type != (event.MessageDelivered{}).Type() {
				continue
			}
			var e event.Event
			if err := e.UnmarshalJSON(stored.JSON); err != nil {
				return 0, nil, err
			}
			if d, _ := e.Data.(event.MessageDelivered); d.Steered {
				if d.ID == id {
					turn, before = e.Turn, steers[e.Turn]
				}
				steers[e.Turn] = append(steers[e.Turn], d)
			}
		}
	}
	return turn, before, nil
}
