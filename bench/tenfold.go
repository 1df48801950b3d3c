package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
)

// noise is the only slack in these rows: work that is exactly linear would miss a target of 1 in half of all runs.
const noise = 1.1

// A workload has a size.
type workload struct {
	units, what string
	usual       int
	run         func(ctx context.Context, r *rig, n int) (milliseconds float64, _ error)
}

var (
	moreChats  = workload{"chats", "forked, one in ten woken, all listed", 100, timeChats}
	moreTurns  = workload{"turns", "the end of each", 15, timeTurns}
	moreEvents = workload{"events", "streamed, then read again", 5_000, timeEvents}
	moreFiles  = workload{"files", "checkpointed, then restored in a fork", 1_000, timeFiles}
)

// tenfold gives each size a server of its own. Nothing is deleted between rounds, so one always holds ten times what the other does.
func tenfold(w workload) func(context.Context, *rig) ([]row, error) {
	return func(ctx context.Context, large *rig) (_ []row, err error) {
		small, err := newRig(ctx, large.binary, large.rounds, large.flags)
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, small.close()) }()
		perUnit := func(r *rig, n int) side {
			return func() (float64, error) {
				settle()
				took, err := w.run(ctx, r, n)
				return 1000 * took / float64(n), err
			}
		}
		usual := fmt.Sprint(w.usual, " ", w.units)
		each := row{work: fmt.Sprintf("time for each of %d %s: %s", 10*w.usual, w.units, w.what), baseline: "of " + usual, unit: "µs", target: noise}
		largeBase, err1 := large.memory("VmRSS")
		smallBase, err2 := small.memory("VmRSS")
		if err := errors.Join(err1, err2, large.forgetPeak(), small.forgetPeak()); err != nil {
			return nil, err
		}
		err = each.interleave(large.fewer(3), perUnit(large, 10*w.usual), perUnit(small, w.usual))
		ours, err1 := large.memory("VmHWM")
		theirs, err2 := small.memory("VmHWM")
		peak := row{work: "the server's growth to its peak in those rounds", baseline: "with " + usual, unit: "MB", target: 10, ours: []float64{ours - largeBase}, theirs: []float64{theirs - smallBase}}
		return []row{each, peak}, errors.Join(err, err1, err2)
	}
}

func timeChats(ctx context.Context, r *rig, n int) (float64, error) {
	chat, err := codexChat(ctx, r)
	if err != nil {
		return 0, err
	}
	return timed(func() error {
		if err := forkMany(ctx, chat, n); err != nil {
			return err
		}
		forks := 0
		for listed, err := range r.Chats(ctx, berth.ChatFilter{}) { // the newest first
			if err != nil {
				return err
			}
			if listed.ID == chat.ID {
				break
			}
			forks++
		}
		if forks != n {
			return fmt.Errorf("%d of %d chats are listed", forks, n)
		}
		return nil
	})
}

// timeTurns leaves out the time to the last text, in which the CLI sends the whole conversation again.
func timeTurns(ctx context.Context, r *rig, n int) (total float64, _ error) {
	chat, err := codexChat(ctx, r)
	for i := 0; i < n && err == nil; i++ {
		var took float64
		took, err = ownTime(ctx, chat)
		total += took
	}
	return total, err
}

// timeEvents uses the CLI that streams fastest, so that most of the time is berth's.
func timeEvents(ctx context.Context, r *rig, n int) (float64, error) {
	chat, err := r.NewChat(ctx, berth.ChatOptions{CLI: berth.Claude})
	if err == nil {
		_, err = ownTime(ctx, chat)
	}
	if err != nil {
		return 0, err
	}
	prompt, want := deltas(n)
	t, err := timeReply(ctx, r, chat, prompt, want)
	if err != nil {
		return 0, err
	}
	began := time.Now()
	var stored []byte
	for e, err := range chat.Events(ctx, 0) {
		if err != nil {
			return 0, err
		}
		if delta, ok := e.Data.(event.TextDelta); ok && e.Turn == 2 {
			stored = append(stored, delta.Text...)
		}
	}
	return t.finished + since(began), sameText(string(stored), want)
}

// timeFiles has the agent write the files, so that it is the turn's end that saves them.
func timeFiles(ctx context.Context, r *rig, n int) (float64, error) {
	chat, err := codexChat(ctx, r)
	if err != nil {
		return 0, err
	}
	write := fmt.Sprintf("for d in $(seq %d); do mkdir $d; for f in $(seq 100); do echo %s $d $f > $d/$f; done; done", n/100, chat.ID)
	t, err := timeTurn(ctx, chat, "SHELL "+write, time.Now())
	if err != nil {
		return 0, err
	}
	began := time.Now()
	fork, err := chat.Fork(ctx, berth.ForkOptions{})
	if err == nil {
		err = shell(ctx, fork, "true")
	}
	if err != nil {
		return 0, err
	}
	took := t.finished - t.lastText + since(began)
	return took, shell(ctx, fork, fmt.Sprintf(`test "$(find [0-9]* -type f | wc -l)" = %d`, n))
}
