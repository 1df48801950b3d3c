package webhook

import (
	"context"
	"log/slog"
	"time"

	"github.com/berth/berth/internal/base/metrics"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/storage/db"
)

const (
	// closeGrace lets a server that stops still announce how its last turns ended.
	closeGrace = time.Second
	// maxSleep bounds how late a change of the wall clock can make an attempt.
	maxSleep = time.Minute
	// errorPause is the wait after the database has failed.
	errorPause = 2 * time.Second
)

// A Render returns the body that tells a webhook of a delivery. For a ping, the subject is zero.
type Render func(db.Webhook, db.Delivery, Subject) ([]byte, error)

// A Subject is what a delivery is about.
type Subject struct {
	Event    []byte            // as it is stored
	Metadata map[string]string // of its chat
}

// SenderConfig is what a sender needs.
type SenderConfig struct {
	DB      *db.DB
	Network *egress.Network
	Metrics *metrics.Metrics
	Secret  string // as in [Config]
	Node    int64  // this node's fence; zero on a single machine
}

// A Sender makes the attempts that are due, for all tenants. Each node of a cluster has one.
type Sender struct {
	cfg     SenderConfig
	vault   vault
	recheck chan struct{}
	close   func()

	// These belong to the goroutine of run.
	slots    slots
	finished chan attempt
}

// NewSender returns a sender that does nothing until it is started.
func NewSender(cfg SenderConfig) *Sender {
	return &Sender{cfg: cfg, vault: newVault(cfg.Secret), recheck: make(chan struct{}, 1), close: func() {}, slots: newSlots(), finished: make(chan attempt)}
}

// Start begins to send, until Close. It may be called once.
func (s *Sender) Start(render Render) {
	ctx, cancel := context.WithCancel(context.Background())
	closing, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		s.run(ctx, closing, render)
	}()
	s.close = func() {
		defer cancel()
		defer time.AfterFunc(closeGrace, cancel).Stop()
		close(closing)
		<-done
	}
}

// Close sends what is due for a moment longer, and then cuts the attempts under way. Those stay due, for the next sender.
func (s *Sender) Close() { s.close() }

// Recheck has the sender look for what other nodes have left.
func (s *Sender) Recheck(context.Context) error {
	select {
	case s.recheck <- struct{}{}:
	default:
	}
	return nil
}

// run returns once closing is closed, and no attempt is under way.
func (s *Sender) run(ctx context.Context, closing <-chan struct{}, render Render) {
	for {
		sleep, err := s.startDue(ctx, render)
		if err != nil && ctx.Err() == nil {
			slog.Warn("cannot read the webhooks' deliveries", "error", err)
			sleep = errorPause
		}
		if closing == nil && s.slots.empty() {
			return
		}
		select {
		case <-closing:
			closing = nil
		case a := <-s.finished:
			s.releaseFrom(a)
		case <-s.cfg.DB.Queued():
		case <-s.recheck:
		case <-time.After(sleep):
		}
	}
}

// releaseFrom frees the slots of a and of all other attempts that have finished, so that one search fills them all.
func (s *Sender) releaseFrom(a attempt) {
	for {
		s.slots.release(a)
		select {
		case a = <-s.finished:
		default:
			return
		}
	}
}

// startDue starts each attempt that is due and gets a slot, and returns how long it is until more are due.
func (s *Sender) startDue(ctx context.Context, render Render) (sleep time.Duration, _ error) {
	now := db.Now()
	webhooks, err := s.cfg.DB.DueWebhooks(ctx, now)
	if err != nil {
		return maxSleep, err
	}
	for _, w := range webhooks {
		if s.slots.full(w) {
			continue
		}
		due, err := s.cfg.DB.DueDeliveries(ctx, w.ID, now, s.cfg.Node, webhookSlots)
		if err != nil {
			return maxSleep, err
		}
		for _, d := range due {
			if a := (attempt{w, d}); s.slots.take(a) {
				go func() {
					s.try(ctx, a, render)
					s.finished <- a
				}()
			}
		}
	}
	next, err := s.cfg.DB.NextDue(ctx, now)
	if next.IsZero() {
		return maxSleep, err
	}
	return min(time.Until(next), maxSleep), err
}
