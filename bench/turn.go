package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
)

// A timing holds the milliseconds from a turn's request to some of its events.
type timing struct{ firstText, lastText, finished float64 }

func timeTurn(ctx context.Context, chat *berth.Chat, message string, began time.Time) (t timing, _ error) {
	for e, err := range chat.Send(ctx, message) {
		if err != nil {
			return t, err
		}
		switch d := e.Data.(type) {
		case event.TextDelta:
			if t.lastText = since(began); t.firstText == 0 {
				t.firstText = t.lastText
			}
		case event.TurnFinished:
			if t.finished = since(began); d.Status != event.Completed || t.firstText == 0 {
				return t, fmt.Errorf("a turn ended %s with no answer: %w", d.Status, d.Error)
			}
		}
	}
	return t, nil
}

// firstTurn makes a chat and runs a turn, and returns the time to its first text.
func firstTurn(ctx context.Context, r *rig, cli bareCLI) (*berth.Chat, float64, error) {
	settle()
	began := time.Now()
	chat, err := r.NewChat(ctx, cli.chatOptions())
	if err != nil {
		return nil, 0, err
	}
	t, err := timeTurn(ctx, chat, "TEXT", began)
	return chat, t.firstText, err
}

// nextTurn returns a side that times a chat's next turn, to its first text.
func nextTurn(ctx context.Context, chat *berth.Chat) side {
	return func() (float64, error) {
		settle()
		t, err := timeTurn(ctx, chat, "TEXT", time.Now())
		return t.firstText, err
	}
}

// ownTime runs a turn, and returns the time from its last text to its end:
// the checkpoint and the commit, and the little that the CLI takes to finish.
func ownTime(ctx context.Context, chat *berth.Chat) (float64, error) {
	t, err := timeTurn(ctx, chat, "TEXT", time.Now())
	return t.finished - t.lastText, err
}

// codexChat returns a chat that has had a turn.
func codexChat(ctx context.Context, r *rig) (*berth.Chat, error) {
	chat, err := r.NewChat(ctx, berth.ChatOptions{CLI: berth.Codex})
	if err == nil {
		_, err = ownTime(ctx, chat)
	}
	return chat, err
}

func shell(ctx context.Context, chat *berth.Chat, script string) error {
	code, err := chat.Exec(ctx, berth.Command{Cmd: "sh", Args: []string{"-ec", script}}, berth.Stdio{Stderr: os.Stderr})
	if err == nil && code != 0 {
		err = fmt.Errorf("%s: exit code %d", script, code)
	}
	return err
}
