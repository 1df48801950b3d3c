// Package session stores relay sessions, through which a web page answers a chat's browser calls without an API key.
package session

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/tools/call"
	"github.com/berth/berth/internal/agent/tools/relay"
)

// Lifetime is how long a session lasts once nothing uses it.
const Lifetime = 10 * time.Minute

// A Chat names one chat, and never a later one with the same id.
type Chat struct {
	Tenant, ID, Key string
	Issuer          string // the signed name of the key or sign-in that created the session, which ends with it
}

// A Store keeps sessions.
type Store interface {
	// Of returns the chat's own session, and creates it if there is none.
	Of(context.Context, Chat) (*Session, error)
	// Adopt binds a caller's pair to a chat. If it was bound to another chat, its listeners move to this one.
	Adopt(context.Context, relay.Pair, Chat) (*Session, error)
	// Open returns the session of a pair, and renews it.
	Open(context.Context, relay.Pair) (*Session, error)
}

// Local is the store of one machine, whose sessions last no longer than the server. The zero value is ready to use.
type Local struct {
	mu     sync.Mutex
	byID   map[string][]*Session // one for each tenant that has chosen that id
	byChat map[Chat]*Session     // each chat's own session
	swept  time.Time
}

// A Session gives a page access to one chat's browser calls.
type Session struct {
	relay.Pair
	// Direct has the calls that are dispatched while no turn is running. They are not stored in the chat's log.
	Direct *call.Board

	mu        sync.Mutex
	chat      Chat
	pins      int
	used      time.Time
	listeners map[*Listener]bool
}

// Of implements [Store].
func (s *Local) Of(_ context.Context, chat Chat) (*Session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if session := s.byChat[chat]; session == nil || !session.renew() || session.Chat() != chat {
		session = s.addLocked(relay.NewPair(), chat)
		s.byChat[chat] = session
	}
	return s.byChat[chat], nil
}

// Adopt implements [Store].
func (s *Local) Adopt(_ context.Context, pair relay.Pair, chat Chat) (*Session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, session := range s.byID[pair.SessionID] {
		switch own, matches := session.Chat().Tenant == chat.Tenant, session.Matches(pair); {
		case session.expired():
		case own && matches:
			session.renew()
			session.moveTo(chat)
			return session, nil
		case own || matches:
			return nil, relay.ErrWrongToken
		}
	}
	return s.addLocked(pair, chat), nil
}

// Open implements [Store].
func (s *Local) Open(_ context.Context, pair relay.Pair) (*Session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, session := range s.byID[pair.SessionID] {
		if session.Matches(pair) && session.renew() {
			return session, nil
		}
	}
	return nil, relay.ErrUnauthorized
}

// inUse returns the pairs of the sessions that are in use, by their hashes.
func (s *Local) inUse() map[string]relay.Pair {
	s.mu.Lock()
	defer s.mu.Unlock()
	pinned := make(map[string]relay.Pair)
	for _, list := range s.byID {
		for _, session := range list {
			if session.mu.Lock(); session.pins > 0 {
				pinned[session.Hash()] = session.Pair
			}
			session.mu.Unlock()
		}
	}
	return pinned
}

func (s *Local) addLocked(pair relay.Pair, chat Chat) *Session {
	if s.byID == nil {
		s.byID, s.byChat = make(map[string][]*Session), make(map[Chat]*Session)
	}
	if time.Since(s.swept) > Lifetime {
		s.swept = time.Now()
		maps.DeleteFunc(s.byID, func(_ string, list []*Session) bool {
			return !slices.ContainsFunc(list, func(s *Session) bool { return !s.expired() })
		})
		maps.DeleteFunc(s.byChat, func(_ Chat, s *Session) bool { return s.expired() })
	}
	session := &Session{Pair: pair, chat: chat, used: time.Now(), listeners: make(map[*Listener]bool)}
	session.Direct = call.NewBoard(call.Timeouts{Tool: relay.MaxTimeoutMs * time.Millisecond}, session.broadcast)
	s.byID[pair.SessionID] = append(slices.DeleteFunc(s.byID[pair.SessionID], (*Session).expired), session)
	return session
}

// Chat returns the chat to which the session is bound.
func (s *Session) Chat() Chat {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.chat
}

func (s *Session) expired() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pins == 0 && time.Since(s.used) > Lifetime
}

// renew extends the session's lifetime. It returns false if the session has already expired.
func (s *Session) renew() bool {
	if s.expired() {
		return false
	}
	s.Pin()()
	return true
}

// Pin keeps the session from expiring until release is called.
func (s *Session) Pin() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pins++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.pins, s.used = s.pins-1, time.Now()
	}
}

// A Listener is a page that waits for requests.
type Listener struct {
	Chat   Chat
	Direct chan event.CallRequested
	moved  context.CancelFunc
}

// Listen adds a listener until stop is called. The returned context also ends when the session moves to another chat.
func (s *Session) Listen(ctx context.Context) (_ context.Context, _ *Listener, stop func()) {
	release := s.Pin()
	s.mu.Lock()
	defer s.mu.Unlock()
	l := &Listener{Chat: s.chat, Direct: make(chan event.CallRequested, call.MaxPending)}
	ctx, l.moved = context.WithCancel(ctx)
	s.listeners[l] = true
	return ctx, l, func() {
		defer release()
		s.mu.Lock()
		defer s.mu.Unlock()
		l.moved()
		delete(s.listeners, l)
	}
}

// HasListener reports whether the session has a listener.
func (s *Session) HasListener() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.listeners) > 0
}

func (s *Session) moveTo(chat Chat) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.chat != chat {
		s.chat = chat
		for l := range s.listeners {
			l.moved()
		}
	}
}

func (s *Session) broadcast(data event.Data) error {
	requested, ok := data.(event.CallRequested)
	if !ok {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for l := range s.listeners {
		select {
		case l.Direct <- requested:
		default: // The listener has stopped reading.
		}
	}
	return nil
}
