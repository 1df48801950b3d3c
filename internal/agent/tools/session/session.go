// Package session keeps the relay's sessions: the pairs by which pages reach chats with no key.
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
	Issuer          string // who has opened it to the session, which ends with their access
}

// A Store keeps sessions.
type Store interface {
	// Of returns the session that a chat announces.
	Of(context.Context, Chat) (*Session, error)
	// Adopt makes a caller's pair open a chat. If it opened another, its listeners move.
	Adopt(context.Context, relay.Pair, Chat) (*Session, error)
	// Open returns the session of a pair, and renews it.
	Open(context.Context, relay.Pair) (*Session, error)
}

// Local is the store of one machine, whose sessions last no longer than the server. The zero value is ready to use.
type Local struct {
	mu     sync.Mutex
	byID   map[string][]*Session // one for each tenant that has chosen that id
	byChat map[Chat]*Session     // the one that each chat announces
	swept  time.Time
}

// A Session opens the browser's calls of one chat.
type Session struct {
	relay.Pair
	// Direct holds what is dispatched while the chat has no turn, and so has no place in its log.
	Direct *call.Board

	mu        sync.Mutex
	chat      Chat
	holds     int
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
		switch own, opens := session.Chat().Tenant == chat.Tenant, session.Opens(pair); {
		case session.expired():
		case own && opens:
			session.renew()
			session.moveTo(chat)
			return session, nil
		case own || opens:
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
		if session.Opens(pair) && session.renew() {
			return session, nil
		}
	}
	return nil, relay.ErrUnauthorized
}

// inUse returns the pairs of the sessions that are in use, by their hashes.
func (s *Local) inUse() map[string]relay.Pair {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := make(map[string]relay.Pair)
	for _, list := range s.byID {
		for _, session := range list {
			if session.mu.Lock(); session.holds > 0 {
				held[session.Hash()] = session.Pair
			}
			session.mu.Unlock()
		}
	}
	return held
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
	session.Direct = call.NewBoard(relay.MaxTimeoutMs*time.Millisecond, session.broadcast)
	s.byID[pair.SessionID] = append(slices.DeleteFunc(s.byID[pair.SessionID], (*Session).expired), session)
	return session
}

// Chat returns the chat that the session opens.
func (s *Session) Chat() Chat {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.chat
}

func (s *Session) expired() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.holds == 0 && time.Since(s.used) > Lifetime
}

// renew reports whether the session has yet to expire.
func (s *Session) renew() bool {
	if s.expired() {
		return false
	}
	s.Hold()()
	return true
}

// Hold keeps the session from expiring until release is called.
func (s *Session) Hold() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.holds, s.used = s.holds-1, time.Now()
	}
}

// A Listener is a page that waits for requests.
type Listener struct {
	Chat   Chat
	Direct chan event.CallRequested
	moved  context.CancelFunc
}

// Listen adds a listener, until stop is called. Its context also ends when the session moves to another chat.
func (s *Session) Listen(ctx context.Context) (_ context.Context, _ *Listener, stop func()) {
	release := s.Hold()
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
		default: // It has stopped reading.
		}
	}
	return nil
}
