package account

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/metrics"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	"github.com/berth/berth/internal/storage/db"
)

// A Meter admits and records the model calls of one turn. Its first three methods are a [model.Grant]'s. It is safe for concurrent use.
type Meter struct {
	s     *Service
	ctx   context.Context // has the tenant, and never ends
	payer Payer
	turn  int

	mu      sync.Mutex
	spent   db.Spend
	unsaved []db.ModelCall // have ended
	ended   *db.Usage      // the turn itself, until that is stored
}

// NewMeter returns the meter of a turn that has made no call.
func (s *Service) NewMeter(ctx context.Context, p Payer, turn int) *Meter {
	return &Meter{s: s, ctx: context.WithoutCancel(ctx), payer: p, turn: turn}
}

// RecoverMeter returns the meter of a turn that a stopped server has left. The calls that were running there count by their estimates.
func (s *Service) RecoverMeter(ctx context.Context, p Payer, turn db.Turn) (*Meter, error) {
	m := s.NewMeter(ctx, p, turn.Number)
	cut, err := s.cfg.DB.RunningModelCalls(ctx, turn)
	if err == nil {
		m.spent, err = s.cfg.DB.TurnSpend(ctx, turn)
	}
	if err != nil {
		return nil, err
	}
	for _, call := range cut {
		call.Status, call.Code = string(event.Failed), "server_stopped"
		m.add(call)
	}
	return m, m.Flush()
}

// Admit refuses a call that is beyond a limit, and any call while an earlier one cannot be stored.
func (m *Meter) Admit(call model.Record) error {
	if err := m.Flush(); err != nil {
		return err
	}
	return m.s.check(m.ctx, m.payer, m.Spent().Cost, call)
}

// Running stores how far a call has got, so that it is counted even if the server is killed.
func (m *Meter) Running(call model.Record) {
	_ = m.s.cfg.DB.PutModelCall(m.ctx, m.stored(call)) // Ended does not need it.
}

// Ended counts a call. If that cannot be stored now, it is at the next [Meter.Flush].
func (m *Meter) Ended(call model.Record) {
	m.add(m.stored(call))
	if err := m.Flush(); err != nil {
		slog.Error("cannot store a model call yet", "tenant", tenant.Of(m.ctx), "chat", m.payer.Chat, "tokens", call.Tokens, "error", err)
	}
}

func (m *Meter) stored(r model.Record) db.ModelCall {
	return db.ModelCall{
		ID: r.ID, ChatKey: m.payer.ChatKey, Turn: m.turn, Spender: m.payer.Spender, Provider: r.Provider, Model: r.Model, Requested: r.Sent,
		Status: cmp.Or(string(r.Status), db.Running), Code: r.Code, HTTPStatus: r.HTTPStatus, RequestID: r.RequestID, Tries: r.Tries,
		Began: r.Began, FirstByte: r.FirstByte, Took: r.Took, Spend: m.s.cfg.Prices.spend(r),
	}
}

func (m *Meter) add(c db.ModelCall) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.spent.Add(c.Spend)
	m.unsaved = append(m.unsaved, c)
}

// EndTurn counts the turn itself, at the next [Meter.Flush]. firstText is zero if it had no text.
func (m *Meter) EndTurn(failed bool, firstText time.Duration) {
	u := db.Usage{UsageKey: db.UsageKey{Day: db.Day(db.Now()), Spender: m.payer.Spender}, Turns: 1}
	if failed {
		u.FailedTurns = 1
	}
	if firstText > 0 {
		u.TextTurns, u.FirstTextMs = 1, firstText.Milliseconds()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ended = &u
}

// Flush stores all that has ended.
func (m *Meter) Flush() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for ; len(m.unsaved) > 0; m.unsaved = m.unsaved[1:] {
		c := m.unsaved[0]
		if err := m.s.cfg.DB.PutModelCall(m.ctx, c); err != nil {
			return err
		}
		m.s.cfg.Metrics.ModelCall(metrics.ModelCall{
			Provider: c.Provider, Status: c.Status, FirstByte: c.FirstByte, Dollars: c.Cost.Dollars(), Unpriced: c.Tokens() - c.PricedTokens,
			Input: c.Input, Output: c.Output, CacheRead: c.CacheRead, CacheWrite: c.CacheWrite, Reasoning: c.Reasoning,
		})
	}
	if m.ended != nil {
		if err := m.s.cfg.DB.AddUsage(m.ctx, *m.ended); err != nil {
			return err
		}
		m.ended = nil
	}
	return nil
}

// Spent returns the sum of the calls that have ended.
func (m *Meter) Spent() db.Spend {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.spent
}
