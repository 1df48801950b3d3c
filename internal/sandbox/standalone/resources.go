package standalone

import (
	"context"
	"time"

	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/storage/db"
)

// Resources are a sandbox's limits on CPUs and memory.
type Resources = db.Resources

// AtMost returns r lowered to the operator's limits, which also stand for those that r lacks.
func (s *Service) AtMost(r Resources) Resources { return s.cfg.Limits.InForce(r) }

// limit gives a sandbox that is about to begin a session its own limits. One that is live, as a spare is, is parked first if they differ.
func (s *Service) limit(ctx context.Context, id string, own Resources) error {
	record, err := s.cfg.DB.Sandbox(ctx, id)
	if err != nil || record.Resources == own {
		return err
	}
	if err := s.cfg.DB.SetResources(ctx, id, own); err != nil || s.cfg.Fleet.Peek(id) == nil || s.AtMost(record.Resources) == s.AtMost(own) {
		return err
	}
	return s.cfg.Fleet.Park(ctx, id)
}

// beginUsage notes the instance with which a session has begun.
func (s *Service) beginUsage(id string) {
	instance := s.cfg.Fleet.Peek(id)
	s.withState(id, func(st *state) { st.began = instance })
}

// endUsage records what a running session has used, if one instance has served it and nothing else. Otherwise that is not known.
func (s *Service) endUsage(m *managed) {
	var instance *fleet.Instance
	if s.withState(m.ID, func(st *state) { instance, st.began = st.began, nil }); m.Chat == nil && !m.Stopped() {
		m.Session.Usage = instance.Usage()
	}
}

// Totals are sums over sessions. They are stored as JSON, so no name here may change.
type Totals struct {
	Duration time.Duration `json:"duration"`
	Usage    fleet.Usage   `json:"usage"` // of those for which it is known
}

// Totals returns the sums over all of a sandbox's sessions that have ended.
func (b Sandbox) Totals() Totals {
	sum := b.earlier
	if b.Stopped() {
		sum.Duration += b.Session.StoppedAt.Sub(b.Session.StartedAt)
	}
	if used := b.Session.Usage; used != nil {
		sum.Usage.CPUTime += used.CPUTime
		sum.Usage.Received += used.Received
		sum.Usage.Sent += used.Sent
	}
	return sum
}
