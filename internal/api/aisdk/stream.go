package aisdk

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/storage/db"
)

// resetHeader is "true" from a client that knows the chunk reset-step. Others refuse
// the whole stream for it, and nothing in useChat's own request tells the two apart.
const resetHeader = "Berth-Reset-Step"

// A view is the part of a turn that one response shows.
type view struct {
	chat.Position // Its turn is zero if there is nothing to add.
	// messageID, if set, is the client's assistant message that the response goes on with.
	messageID string
}

func (s *server) translator(r *http.Request, c chat.Chat, turn db.Turn) *translator {
	return &translator{
		mayAsk:   c.Settings.MayAsk,
		pending:  func(id string) bool { _, ok := s.Chats.Board(c).Pending(id); return ok },
		link:     func(path string) string { return s.Link(r, path, s.LinkLifetime) },
		deferred: make(map[string]event.ToolStarted), asked: make(map[string]event.CallRequested), denied: make(map[string]bool), forbidden: make(map[string]string),

		userMessage: s.userMessages(r, c, turn),
	}
}

func newWait(w http.ResponseWriter, r *http.Request) *api.Wait {
	return api.NewWait(func() *api.Stream {
		w.Header().Set("X-Vercel-Ai-Ui-Message-Stream", "v1")
		return api.OpenEventStream(w, r)
	})
}

// failInStream returns err, unless the reply has begun during a wait. Then it ends the reply with it.
func failInStream(r *http.Request, wait *api.Wait, err error) error {
	if !wait.End() || err == nil {
		return err
	}
	out := wait.Stream()
	defer out.Close()
	_ = out.Send(framed(chunk{Type: "error", ErrorText: api.Explain(r, err).Message}, chunk{Type: "finish", FinishReason: "error"}))
	return nil
}

// stream sends a view, up to a call that is pending or the turn's end. A client
// that sends Last-Event-ID also gets ids, each after the last chunk of an event.
func (s *server) stream(w http.ResponseWriter, r *http.Request, wait *api.Wait, c chat.Chat, v view) {
	if v.Turn.Number != 0 {
		w.Header().Set(api.TurnHeader, strconv.Itoa(v.Turn.Number))
	}
	out := wait.Stream()
	defer out.Close()
	f := frames{ids: r.Header.Get("Last-Event-ID") != ""}
	if v.messageID != "" {
		f.add(v.After, chunk{Type: "start", MessageID: v.messageID})
	}
	if v.Turn.Number == 0 {
		// An empty step keeps the page from sending the message again. useChat keeps one only if a chunk such as start follows.
		f.add(0, chunk{Type: "start-step"}, chunk{Type: "finish-step"}, chunk{Type: "start", MessageID: v.messageID}, chunk{Type: "finish"})
		_ = out.Send(f.buf)
		return
	}
	t := s.translator(r, c, v.Turn)
	t.resets = r.Header.Get(resetHeader) == "true"
	for page, err := range s.Chats.Log().FollowTurn(r.Context(), v.Turn, 0) {
		for i := 0; i < len(page) && err == nil && !f.done; i++ {
			var e event.Event
			if err = e.UnmarshalJSON(page[i].JSON); err != nil {
				break
			}
			if chunks := t.next(e); e.Seq > v.After {
				f.add(e.Seq, chunks...)
			} else if _, over := e.Data.(event.TurnFinished); over {
				f.add(0, chunk{Type: "finish"})
			}
		}
		if err != nil {
			_ = api.Explain(r, err) // called only to log the error
			break
		}
		if out.Send(f.buf) != nil || f.done {
			return
		}
		f.buf = f.buf[:0]
	}
	panic(http.ErrAbortHandler) // useChat would treat a clean end as a complete message.
}

// frames collects server-sent events.
type frames struct {
	ids  bool
	buf  []byte
	done bool
}

// framed returns chunks that belong to no event.
func framed(chunks ...chunk) []byte {
	var f frames
	f.add(0, chunks...)
	return f.buf
}

func (f *frames) add(seq int64, chunks ...chunk) {
	for _, c := range chunks {
		f.buf, f.done = fmt.Appendf(f.buf, "data: %s\n\n", encode(c)), c.Type == "finish"
	}
	if f.done {
		f.buf = append(f.buf, "data: [DONE]\n\n"...)
	} else if f.ids && len(chunks) > 0 {
		f.buf = fmt.Appendf(f.buf, "id: %d\n\n", seq)
	}
}
