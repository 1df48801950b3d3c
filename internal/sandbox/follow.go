package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// changesPause is the least time between two of a guest's reports that the host reads.
const changesPause = 50 * time.Millisecond

// Changes are what has happened to the workspace's files.
type Changes = wire.Changes

// A feed is the guest's one watch of the workspace, which all followers share. It is guarded by Sandbox.following.
type feed struct {
	followers map[*follower]bool
	ready     bool // The guest has made its first scan.
	stop      context.CancelFunc

	done chan struct{}
	err  error // set before done is closed
}

// A follower gathers changes while its reader is busy, so a slow one delays no other.
type follower struct {
	pending Changes
	wake    chan struct{}
}

// Follow calls report with changes to the workspace's files that git would see, beginning with a reset. It returns the
// error that ends it: report's, the cause of ctx, or [ErrLost]. The guest watches only while someone follows.
func (s *Sandbox) Follow(ctx context.Context, report func(Changes) error) error {
	me := &follower{wake: make(chan struct{}, 1)}
	f := s.join(me)
	defer s.leave(f, me)
	for {
		select {
		case <-me.wake:
		case <-f.done:
			return f.err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		s.following.Lock()
		changes := me.pending
		me.pending = Changes{}
		s.following.Unlock()
		if changes.IsEmpty() {
			continue
		}
		if err := report(changes); err != nil {
			return err
		}
	}
}

func (s *Sandbox) join(me *follower) *feed {
	s.following.Lock()
	defer s.following.Unlock()
	if s.feed == nil {
		ctx, stop := context.WithCancel(context.Background())
		f := &feed{followers: make(map[*follower]bool), stop: stop, done: make(chan struct{})}
		s.feed = f
		go func() { // The last follower to leave waits for it.
			defer close(f.done)
			f.err = s.watch(ctx, f)
		}()
	}
	if s.feed.followers[me] = true; s.feed.ready {
		me.add(Changes{Reset: true})
	}
	return s.feed
}

func (s *Sandbox) leave(f *feed, me *follower) {
	s.following.Lock()
	delete(f.followers, me)
	last := len(f.followers) == 0
	if last {
		s.feed = nil
	}
	s.following.Unlock()
	if last {
		f.stop()
		<-f.done
	}
}

// watch passes the guest's reports to a feed's followers, until it fails.
func (s *Sandbox) watch(ctx context.Context, f *feed) error {
	op, err := s.begin(ctx, wire.Request{Op: wire.Watch})
	if err != nil {
		return err
	}
	defer op.close()
	if _, err := op.reply(); err != nil { // After it, the guest may be silent for as long as nothing changes.
		return err
	}
	for {
		kind, payload, err := op.Receive()
		if err != nil {
			return op.broken(err)
		}
		changes, ok := parseChanges(payload)
		if kind != wire.Data || !ok {
			return op.broken(fmt.Errorf("the changes %.80q", payload))
		}
		s.following.Lock()
		changes.Reset, f.ready = changes.Reset || !f.ready, true
		for one := range f.followers {
			one.add(changes)
		}
		s.following.Unlock()
		select {
		case <-time.After(changesPause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func parseChanges(payload []byte) (c Changes, ok bool) {
	if len(payload) > wire.MaxChangesSize || json.Unmarshal(payload, &c) != nil {
		return c, false
	}
	for name := range c.Exists {
		if !filepath.IsLocal(name) || name != path.Clean(name) || name == "." || strings.ContainsRune(name, 0) {
			return c, false
		}
	}
	return c, true
}

// add merges later changes into those that are pending. Too many become a reset.
func (f *follower) add(later Changes) {
	merged := make(map[string]bool)
	maps.Copy(merged, f.pending.Exists)
	maps.Copy(merged, later.Exists)
	size := 0
	for name := range merged {
		size += len(name)
	}
	if f.pending.Reset || later.Reset || len(merged) > wire.MaxChanges || size > wire.MaxChangesSize {
		f.pending = Changes{Reset: true}
	} else {
		f.pending = Changes{Exists: merged}
	}
	select {
	case f.wake <- struct{}{}:
	default:
	}
}
