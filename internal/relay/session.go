package relay

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/call"
	"github.com/berth/berth/internal/fault"
)

// Lifetime is how long a session lasts once nothing uses it.
const Lifetime = 10 * time.Minute

// NewPair returns a pair that nobody can guess.
func NewPair() Pair { return Pair{uuid.NewString(), rand.Text() + rand.Text()} }

// ErrWrongToken is the error of a caller's pair that is at odds with a session.
var ErrWrongToken = fault.BadRequest("relay_token is not the token of that relay session.")

// Hash stands for the pair, where that is stored.
func (p Pair) Hash() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q", p.SessionID, p.Token)))
}

// Opens reports whether got is p, in a time that shows nothing of the token.
func (p Pair) Opens(got Pair) bool {
	return subtle.ConstantTimeCompare([]byte(p.Token), []byte(got.Token)) == 1 && p.SessionID == got.SessionID
}

// A Chat names one chat, and never a later one with the same id.
type Chat struct {
	Tenant, ID, Key string
	Issuer          string // who has opened it to the session, which ends with their access
}

// Sessions are the pairs by which pages reach chats with no key. They last no
// longer than the server. The zero value is ready to use.
type Sessions struct {
	mu     sync.Mutex
	byID   map[string][]*Session // one for each tenant that has chosen that id
	byChat map[Chat]*Session     // the one that each chat announces
	swept  time.Time
}

// A Session opens the browser's calls of one chat.
type Session struct {
	Pair
	// Direct holds what is dispatched while the chat has no turn, and so has no place in its log.
	Direct *call.Board

	mu        sync.Mutex
	chat      Chat
	holds     int
	used      time.Time
	delivered int
	listeners map[*Listener]bool
}

// Of returns the session that a chat announces.
func (s *Sessions) Of(chat Chat) *Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	if session := s.byChat[chat]; session == nil || !session.renew() || session.Chat() != chat {
		session = s.addLocked(NewPair(), chat)
		s.byChat[chat] = session
	}
	return s.byChat[chat]
}

// Adopt makes a caller's pair open a chat. If it opened another, its listeners move.
func (s *Sessions) Adopt(pair Pair, chat Chat) (*Session, error) {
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
			return nil, ErrWrongToken
		}
	}
	return s.addLocked(pair, chat), nil
}

// Open returns the session of a pair, and renews it.
func (s *Sessions) Open(pair Pair) (*Session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, session := range s.byID[pair.SessionID] {
		if session.Opens(pair) && session.renew() {
			return session, nil
		}
	}
	return nil, ErrUnauthorized
}

// Held returns the pairs of the sessions that are in use, by their hashes.
func (s *Sessions) Held() map[string]Pair {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := make(map[string]Pair)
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

func (s *Sessions) addLocked(pair Pair, chat Chat) *Session {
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
	session.Direct = call.NewBoard(MaxTimeoutMs*time.Millisecond, session.broadcast)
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

// Deliver notes that the chat's caller has been sent the end of a turn.
func (s *Session) Deliver(turn int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.delivered = max(s.delivered, turn)
}

// Delivered reports whether [Session.Deliver] has been told of a turn.
func (s *Session) Delivered(turn int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.delivered >= turn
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

// Heard reports whether the session has a listener.
func (s *Session) Heard() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.listeners) > 0
}

func (s *Session) moveTo(chat Chat) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.chat != chat {
		s.chat, s.delivered = chat, 0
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
