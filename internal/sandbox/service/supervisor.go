package service

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/sandbox"
)

// maxUnsent is how many events may wait to be reported. More are dropped.
const maxUnsent = 256

// A Supervisor runs services in one sandbox, until it is closed. It is safe for concurrent use.
type Supervisor struct {
	launch launcher
	ctx    context.Context
	stop   context.CancelFunc
	tasks  sync.WaitGroup
	events chan event.Data

	mu      sync.Mutex
	units   map[string]*unit
	ending  []*unit       // retired, and perhaps still holding a port
	changed chan struct{} // closed and replaced when a state changes
}

// A unit is one service, from when it is added or restarted until the next such time. Its status and gaveUp are guarded by Supervisor.mu.
type unit struct {
	status Status
	gaveUp time.Time // when it stopped trying, if it has
	log    *Log
	cancel context.CancelFunc
	done   chan struct{}
}

// A Base is what all of a supervisor's services start from.
type Base struct {
	Env map[string]string
	Dir string
}

// NewSupervisor returns one with no services. base is asked before each start. report gets the events, one at a time.
func NewSupervisor(ctx context.Context, box *sandbox.Sandbox, base func(context.Context) (Base, error), report func(context.Context, event.Data)) *Supervisor {
	return newSupervisor(ctx, inSandbox{box, base}, report)
}

func newSupervisor(ctx context.Context, launch launcher, report func(context.Context, event.Data)) *Supervisor {
	s := &Supervisor{launch: launch, events: make(chan event.Data, maxUnsent), units: make(map[string]*unit), changed: make(chan struct{})}
	s.ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.tasks.Go(func() {
		for {
			select {
			case data := <-s.events:
				report(s.ctx, data)
			case <-s.ctx.Done():
				return
			}
		}
	})
	return s
}

// Close ends the services, and waits for them.
func (s *Supervisor) Close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.tasks.Wait()
}

// Done is closed when Close begins.
func (s *Supervisor) Done() <-chan struct{} { return s.ctx.Done() }

// Set says which services there are. It starts those that are new or changed, and ends those that are gone.
func (s *Supervisor) Set(list []Spec) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, u := range s.units {
		if !slices.ContainsFunc(list, u.status.sameName) {
			s.retireLocked(u)
			delete(s.units, name)
		}
	}
	for _, spec := range list {
		if u := s.units[spec.Name]; u == nil || !reflect.DeepEqual(u.status.Spec, spec) {
			s.startLocked(spec)
		}
	}
	s.notifyLocked()
}

// Restart ends a service's process, if it has one, and starts another.
func (s *Supervisor) Restart(name string) {
	s.restartWhere(func(u *unit) bool { return u.status.Name == name })
}

// RetryFailed starts the services that have failed again.
func (s *Supervisor) RetryFailed() {
	s.restartWhere(func(u *unit) bool { return u.status.State == Failed })
}

// RetryGivenUp starts again those that no longer try by themselves.
func (s *Supervisor) RetryGivenUp() {
	s.restartWhere(func(u *unit) bool { return !u.gaveUp.IsZero() })
}

// RetryStale starts again those that gave up a while ago, since their files may have come meanwhile.
func (s *Supervisor) RetryStale() {
	s.restartWhere(func(u *unit) bool { return !u.gaveUp.IsZero() && time.Since(u.gaveUp) > staleAfter })
}

func (s *Supervisor) restartWhere(matches func(*unit) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, u := range s.units {
		if matches(u) {
			s.startLocked(u.status.Spec)
		}
	}
}

// startLocked puts a new unit in the place of any with that name. It goes on with that one's log, and begins once all retired ones have ended.
func (s *Supervisor) startLocked(spec Spec) {
	if s.ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithCancel(s.ctx)
	u := &unit{status: Status{Spec: spec}, log: new(Log), cancel: cancel, done: make(chan struct{})}
	if before := s.units[spec.Name]; before != nil {
		s.retireLocked(before)
		u.log = before.log
	}
	s.units[spec.Name] = u
	s.enterLocked(u, Starting, "")
	ending := slices.Clone(s.ending)
	s.tasks.Go(func() {
		defer close(u.done)
		for _, other := range ending {
			<-other.done
		}
		s.keepRunning(ctx, u, spec)
	})
}

func (s *Supervisor) retireLocked(u *unit) {
	u.cancel()
	s.ending = append(slices.DeleteFunc(s.ending, (*unit).hasEnded), u)
}

func (u *unit) hasEnded() bool {
	select {
	case <-u.done:
		return true
	default:
		return false
	}
}

// enterLocked changes a unit's state, and reports that. It does nothing for a unit that has been replaced.
func (s *Supervisor) enterLocked(u *unit, state State, reason string) {
	was, name := u.status.State, u.status.Name
	if s.units[name] != u || s.ctx.Err() != nil {
		return
	}
	if u.status.State, u.status.Error = state, reason; state == was {
		return
	}
	s.notifyLocked()
	select {
	case s.events <- map[State]event.Data{
		Starting: event.ServiceStarting{Name: name},
		Ready:    event.ServiceReady{Name: name, Port: u.status.Port},
		Failed:   event.ServiceFailed{Name: name, Reason: reason},
	}[state]:
	default:
	}
}

func (s *Supervisor) notifyLocked() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// Status returns a service's, and a channel that is closed when that may have changed. One that is not here, also if s is nil, is stopped.
func (s *Supervisor) Status(spec Spec) (_ Status, changed <-chan struct{}) {
	if s == nil {
		return Status{Spec: spec, State: Stopped}, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if u := s.units[spec.Name]; u != nil && s.ctx.Err() == nil {
		return u.status, s.changed
	}
	return Status{Spec: spec, State: Stopped}, s.changed
}

// Await returns a service's status once it is no longer starting, or when ctx ends.
func (s *Supervisor) Await(ctx context.Context, spec Spec) Status {
	for {
		status, changed := s.Status(spec)
		if status.State != Starting || ctx.Err() != nil {
			return status
		}
		select {
		case <-changed:
		case <-s.Done():
		case <-ctx.Done():
		}
	}
}

// Log returns a service's. It is nil if there is no such service, or if s is nil.
func (s *Supervisor) Log(name string) *Log {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if u := s.units[name]; u != nil {
		return u.log
	}
	return nil
}
