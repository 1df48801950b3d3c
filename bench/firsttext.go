package main

import (
	"context"
	"errors"
	"time"

	"github.com/berth/berth"
)

const oneShot = "bare one-shot CLI"

// pooledChat has one kind of chat on its server, so any spare that is ready is of that kind.
func pooledChat(ctx context.Context, r *rig, cli bareCLI) ([]row, error) {
	first := row{work: "first text, new chat, pool ready, " + cli.Name, baseline: oneShot, target: 0.5}
	ours := newChat(ctx, r, cli)
	whenReady := func(s side) side {
		return func() (float64, error) {
			if err := r.awaitSpares(ctx, 1); err != nil {
				return 0, err
			}
			return s()
		}
	}
	if _, err := ours(); err != nil { // which tells the pool what to keep
		return nil, err
	}
	err := first.alternate(r.fewer(cli.startCost), whenReady(ours), whenReady(cli.oneShots(ctx, r)))
	return []row{first}, err
}

// awaitSpares waits until the pool starts nothing, and has at least n spares.
func (r *rig) awaitSpares(ctx context.Context, n int) error {
	return await(ctx, "the pool is ready", func() (bool, error) {
		info, err := r.Server(ctx)
		return info.Pool.Starting == 0 && info.Pool.Ready >= n, err
	})
}

// duringRefill times a later Codex turn that comes just after a spare of Gemini CLI, the slowest, has begun to start.
func duringRefill(ctx context.Context, r *rig) ([]row, error) {
	refill := row{work: "first text, later turn, while the pool refills, codex", baseline: "the same with the pool full", margin: 5}
	chat, err := codexChat(ctx, r)
	if err != nil {
		return nil, err
	}
	turn := func(takeSpare bool) side {
		return func() (float64, error) {
			err := r.awaitSpares(ctx, 1)
			if takeSpare && err == nil {
				_, err = r.NewChat(ctx, berth.ChatOptions{CLI: berth.Gemini})
			}
			if err != nil {
				return 0, err
			}
			settle() // With nextTurn's own, the pool has had its lull.
			return nextTurn(ctx, chat)()
		}
	}
	err = refill.alternate(r.rounds, turn(true), turn(false))
	return []row{refill}, err
}

func unpooledChat(ctx context.Context, r *rig, cli bareCLI) ([]row, error) {
	first := row{work: "first text, new chat, no pool, " + cli.Name, baseline: oneShot, target: 1.25}
	err := first.alternate(r.fewer(cli.startCost), newChat(ctx, r, cli), cli.oneShots(ctx, r))
	return []row{first}, err
}

func newChat(ctx context.Context, r *rig, cli bareCLI) side {
	return func() (float64, error) {
		chat, took, err := firstTurn(ctx, r, cli)
		if err != nil {
			return 0, err
		}
		return took, chat.Delete(ctx)
	}
}

// laterTurn has one conversation on each side, and they grow alike.
func laterTurn(ctx context.Context, r *rig, cli bareCLI) ([]row, error) {
	later := row{work: "first text, later turn, " + cli.Name, baseline: "bare warm CLI", margin: 5}
	chat, _, err := firstTurn(ctx, r, cli)
	if err != nil {
		return nil, err
	}
	bare, err := cli.startWarm(ctx, r)
	if err != nil {
		return nil, err
	}
	defer bare.close()
	err = later.alternate(r.rounds, nextTurn(ctx, chat), func() (float64, error) {
		settle()
		t, _, err := bare.turn("TEXT")
		return t.firstText, err
	})
	return []row{later}, err
}

// parkedChat follows no stream beforehand, so the message itself wakes the chat.
// At the end, each side must still know its first prompt.
func parkedChat(ctx context.Context, r *rig, cli bareCLI) ([]row, error) {
	parked := row{work: "first text, parked chat, " + cli.Name, baseline: "bare CLI resuming", target: 1.25}
	const opening = "TEXT opening"
	chat, err := r.NewChat(ctx, cli.chatOptions())
	if err != nil {
		return nil, err
	}
	bare, err := cli.newHome(r)
	if err != nil {
		return nil, err
	}
	_, err1 := bare.runOnce(ctx, cli.oneShot, opening, greeting)
	_, err2 := timeTurn(ctx, chat, opening, time.Now())
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	err = parked.alternate(r.fewer(cli.startCost), r.whenParked(ctx, chat, func() (float64, error) {
		t, err := timeTurn(ctx, chat, "TEXT", time.Now())
		return t.firstText, err
	}), r.whenParked(ctx, chat, func() (float64, error) { return bare.runOnce(ctx, cli.resume, "TEXT", greeting) }))
	if err != nil {
		return nil, err
	}
	_, err1 = timeReply(ctx, r, chat, "RECALL", "First prompt: "+opening)
	_, err2 = bare.runOnce(ctx, cli.resume, "RECALL", opening)
	return []row{parked}, errors.Join(err1, err2)
}
