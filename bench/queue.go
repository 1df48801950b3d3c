package main

import (
	"context"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
)

// queuedMessage times the gap between two turns, as a client that follows the chat sees it.
func queuedMessage(ctx context.Context, r *rig) ([]row, error) {
	gap := row{work: "from a turn's end to the start of a queued message's", baseline: "the limit", target: 1, theirs: []float64{10}}
	chat, err := codexChat(ctx, r)
	for round := 0; round < r.rounds && err == nil; round++ {
		var took float64
		took, err = betweenTurns(ctx, chat)
		gap.ours = append(gap.ours, took)
	}
	return []row{gap}, err
}

func betweenTurns(ctx context.Context, chat *berth.Chat) (gap float64, _ error) {
	settle()
	first, err := chat.Post(ctx, berth.Post{Message: berth.Message{Text: "SLOW 3"}})
	if err == nil {
		_, err = chat.Post(ctx, berth.Post{Message: berth.Message{Text: "TEXT"}})
	}
	if err != nil {
		return 0, err
	}
	var ended time.Time
	for e, err := range chat.Follow(ctx, first.Seq) {
		switch e.Data.(type) {
		case nil:
			return 0, err
		case event.TurnStarted:
			gap = since(ended)
		case event.TurnFinished:
			if !ended.IsZero() {
				return gap, nil
			}
			ended = time.Now()
		}
	}
	return 0, context.Cause(ctx)
}
