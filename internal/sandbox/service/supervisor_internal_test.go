package service

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth/berth/event"
)

// A script's processes do what their Cmd says: "fail", "crash" once ready, or "stay". It notes their starts, and the events.
type script struct {
	mu      sync.Mutex
	began   time.Time
	starts  []time.Duration
	running int
	overlap bool
	events  []string
}

func (s *script) run(ctx context.Context, spec Spec, _ io.Writer, ready func()) string {
	s.note(func() {
		s.starts, s.overlap, s.running = append(s.starts, time.Since(s.began)), s.overlap || s.running > 0, s.running+1
	})
	defer s.note(func() { s.running-- })
	if spec.Cmd != "fail" {
		ready()
	}
	if spec.Cmd == "stay" {
		<-ctx.Done()
		time.Sleep(time.Second)
	}
	return "It ended."
}

func (s *script) note(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// after returns the starts and the events once some time has passed.
func (s *script) after(d time.Duration) (seen string) {
	time.Sleep(d)
	synctest.Wait()
	s.note(func() { seen, s.starts, s.events = fmt.Sprint(s.starts, s.events), nil, nil })
	return seen
}

func supervise(t *testing.T, test func(*Supervisor, *script, func(got, want string))) {
	synctest.Test(t, func(t *testing.T) {
		world := &script{began: time.Now()}
		s := newSupervisor(t.Context(), world, func(_ context.Context, data event.Data) {
			world.note(func() { world.events = append(world.events, strings.TrimPrefix(data.Type(), "service.")) })
		})
		test(s, world, func(got, want string) {
			if t.Helper(); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
		if s.Close(); world.running > 0 || world.overlap {
			t.Errorf("%d processes are left, and two at once is %t", world.running, world.overlap)
		}
	})
}

func TestOneThatCannotStartGivesUp(t *testing.T) {
	supervise(t, func(s *Supervisor, world *script, equal func(got, want string)) {
		s.Set([]Spec{{Name: "a", Cmd: "fail"}})
		equal(world.after(4*time.Second), "[0s 250ms 750ms 1.75s 3.75s] [starting failed]")
		s.RetryStale()
		equal(world.after(time.Minute), "[] []")
		s.RetryStale()
		equal(world.after(0), "[1m4s] [starting failed]")
		s.RetryFailed()
		equal(world.after(0), "[1m4s] [starting failed]")
	})
}

func TestOneThatCrashesBacksOff(t *testing.T) {
	supervise(t, func(s *Supervisor, world *script, equal func(got, want string)) {
		spec := Spec{Name: "a", Cmd: "crash"}
		s.Set([]Spec{spec})
		equal(world.after(0), "[0s] [starting ready failed starting]")
		starts, _, _ := strings.Cut(world.after(100*time.Second), " [")
		equal(starts, "[250ms 750ms 1.75s 3.75s 7.75s 15.75s 31.75s 1m1.75s 1m31.75s]")
	})
}

func TestOnlyAChangeRestartsOne(t *testing.T) {
	supervise(t, func(s *Supervisor, world *script, equal func(got, want string)) {
		spec := Spec{Name: "a", Cmd: "stay"}
		s.Set([]Spec{spec})
		equal(world.after(0), "[0s] [starting ready]")
		s.Set([]Spec{spec})
		s.RetryFailed()
		equal(world.after(0), "[] []")
		spec.Port = 1
		s.Set([]Spec{spec})
		equal(string(s.Await(context.Background(), spec).State), "ready")
		equal(world.after(0), "[1s] [starting ready]")
		s.Set(nil)
		equal(string(s.Await(context.Background(), spec).State), "stopped")
		s.Set([]Spec{spec})
		equal(world.after(time.Minute), "[2s] [starting ready]")
	})
}

func TestLogKeepsItsEndInWholeCharacters(t *testing.T) {
	var log Log
	_, _ = log.Write([]byte("a\xc3"))
	text, next, grown := log.Read(0)
	_, _ = log.Write([]byte("\xa9"))
	<-grown
	more, next, _ := log.Read(next)
	_, _ = log.Write(append(slices.Repeat([]byte("x"), 3*logSize), "end"...))
	if end, _, _ := log.Read(next); text != "a" || more != "é" || len(end) != logSize || !strings.HasSuffix(end, "end") {
		t.Errorf("got %q, %q and %d bytes", text, more, len(end))
	}
}
