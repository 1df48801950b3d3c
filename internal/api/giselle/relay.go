package giselle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/agent/eventlog"
	"github.com/berth/berth/internal/agent/tools/call"
	"github.com/berth/berth/internal/agent/tools/relay"
	"github.com/berth/berth/internal/agent/tools/session"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/cluster"
)

const (
	relayPath        = "/agent-api/relay"
	defaultTimeoutMs = 20_000
)

// relay serves the relay. It needs only a session's token, so CORS allows every origin.
func (s *server) relay(w http.ResponseWriter, r *http.Request) error {
	h := w.Header()
	h.Set("Access-Control-Allow-Origin", cmp.Or(r.Header.Get("Origin"), "*"))
	h.Set("Access-Control-Allow-Methods", "GET, POST, OPTIONS")
	h.Set("Access-Control-Allow-Headers", "Content-Type, Authorization, x-vercel-protection-bypass, x-giselle-protection-bypass")
	h.Set("Access-Control-Max-Age", "86400")
	h.Set("Vary", "Origin")
	switch r.Method {
	case http.MethodGet:
		return s.listen(w, r)
	case http.MethodPost:
		return s.post(w, r)
	}
	return noRoute(w, r)
}

// chatOf returns the chat to which a session is bound. If that was deleted, the session is unauthorised.
func (s *server) chatOf(ctx context.Context, name session.Chat) (chat.Chat, error) {
	c, err := s.Chats.Get(tenant.With(ctx, name.Tenant), name.ID)
	if fault.NotFound.Is(err) || err == nil && c.Key != name.Key {
		err = relay.ErrUnauthorized
	}
	return c, err
}

// withSession calls use on the node that owns the chat of a pair's session, subject to that chat's rate limit.
func (s *server) withSession(r *http.Request, pair relay.Pair, use func(*http.Request, *session.Session, chat.Chat) error) error {
	return s.Relay.Use(r.Context(), pair, func(ctx context.Context, opened *session.Session) error {
		c, err := s.chatOf(ctx, opened.Chat())
		if err != nil {
			return err
		}
		return s.Chats.OnOwner(ctx, c, func(c chat.Chat) error {
			if err := s.Accounts.CheckRate(ctx, c.Key); err != nil {
				return err
			}
			return use(r.WithContext(ctx), opened, c)
		})
	})
}

func (s *server) post(w http.ResponseWriter, r *http.Request) error {
	api.KeepBody(r, call.MaxSize)
	p, err := relay.ReadPost(w, r)
	if err != nil {
		return err
	}
	return s.withSession(r, p.Pair, func(r *http.Request, opened *session.Session, c chat.Chat) error {
		return s.handlePost(w, r, opened, c, p)
	})
}

// handlePost acts on a response or a dispatch.
func (s *server) handlePost(w http.ResponseWriter, r *http.Request, opened *session.Session, c chat.Chat, p relay.Post) error {
	if p.Type == relay.Respond {
		return api.Reply(w, relay.Reply{OK: true}, s.respond(opened, c, *p.Response))
	}
	p.TimeoutMs = cmp.Or(p.TimeoutMs, new(defaultTimeoutMs))
	return relay.ServeDispatch(w, r, p, func(ctx context.Context, q call.Question) (event.CallAnswered, error) {
		answered, err := s.Chats.Ask(ctx, c, q)
		switch {
		case !errors.Is(err, call.ErrClosed):
			return answered, err
		case !opened.HasListener():
			return answered, relay.ErrNoBrowser
		}
		return opened.Direct.Ask(ctx, q)
	})
}

// respond answers one of the browser's calls, and no other kind.
func (s *server) respond(opened *session.Session, c chat.Chat, response relay.Response) error {
	for _, board := range []*call.Board{s.Chats.Board(c), opened.Direct} {
		pending, _ := board.Pending(response.RequestID)
		if request, ok := relay.RequestOf(pending); ok {
			answer, mismatch := response.Answer(request)
			_, err := board.Answer(pending.ID, answer)
			return cmp.Or(err, mismatch)
		}
	}
	return call.ErrNotPending
}

func (s *server) listen(w http.ResponseWriter, r *http.Request) error {
	pair := api.Pair(r.URL.Query().Get("sessionId"), r.URL.Query().Get("token"))
	err := s.withSession(r, pair, func(r *http.Request, opened *session.Session, _ chat.Chat) error {
		s.streamRequests(w, r, opened)
		return nil
	})
	if err == nil || cluster.IsRedirect(err) {
		return err
	}
	api.Refuse(w, r, err, refuseListener)
	return nil
}

// streamRequests sends a session's requests, beginning with those that are pending.
func (s *server) streamRequests(w http.ResponseWriter, r *http.Request, opened *session.Session) {
	ctx := r.Context()
	// Listen before sending "ready", so that a dispatch that follows at once finds the listener.
	listening, listener, stop := opened.Listen(ctx)
	out := &frames{Stream: api.OpenEventStream(w, r)}
	defer out.Close()
	_ = out.Send([]byte(": connected\n\n"))
	out.send(object{"type": "ready", "sessionId": opened.SessionID})
	for {
		s.forward(listening, listener, out)
		moved := listening.Err() != nil && ctx.Err() == nil
		if stop(); !moved {
			return
		}
		listening, listener, stop = opened.Listen(ctx)
	}
}

// forward sends a listener's requests until ctx ends, or its chat does.
func (s *server) forward(ctx context.Context, listener *session.Listener, out *frames) {
	ctx, cancel := context.WithCancel(ctx)
	var direct sync.WaitGroup
	defer direct.Wait()
	defer cancel()
	direct.Go(func() {
		for {
			select {
			case requested := <-listener.Direct:
				out.request(requested)
			case <-ctx.Done():
				return
			}
		}
	})
	c, err := s.chatOf(ctx, listener.Chat)
	if err != nil {
		return
	}
	pending, err := s.Chats.Pending(ctx, c)
	if err != nil {
		return
	}
	for _, stored := range pending {
		out.request(stored.CallRequested)
	}
	for e, err := range eventlog.Decode(s.Chats.Log().Follow(ctx, c.Key, c.LastSeq)) {
		if requested, ok := e.Data.(event.CallRequested); ok && err == nil {
			out.request(requested)
		}
	}
}

// frames writes numbered server-sent events. A write that fails also ends the request's context.
type frames struct {
	*api.Stream
	mu   sync.Mutex
	last int
}

func (f *frames) request(requested event.CallRequested) {
	if request, ok := relay.RequestOf(requested); ok {
		f.send(request)
	}
}

func (f *frames) send(v any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.last++
	data, _ := json.Marshal(v)
	_ = f.Send(fmt.Appendf(nil, "id: %d\ndata: %s\n\n", f.last, data))
}
