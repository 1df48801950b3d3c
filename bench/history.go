package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/berth/berth"
)

const (
	shortHistory, longHistory = 12, 240 // turns
	historyDeltas             = 100     // in each
	readsPerSample            = 10
)

// readHistory reads the end of a long chat and of a short one whose turns are alike, and then the whole of the long one.
func readHistory(ctx context.Context, r *rig) ([]row, error) {
	long, err := r.NewChat(ctx, berth.ChatOptions{CLI: berth.Claude})
	prompt, want := deltas(historyDeltas)
	for i := 0; i < longHistory && err == nil; i++ {
		_, err = timeReply(ctx, r, long, prompt, want)
	}
	if err != nil {
		return nil, err
	}
	short, err := long.Fork(ctx, berth.ForkOptions{Turn: new(shortHistory)})
	if err == nil {
		_, err = timeReply(ctx, r, short, prompt, want) // or the first read would start its CLI
	}
	if err != nil {
		return nil, err
	}
	var rows []row
	for _, route := range []struct{ name, path string }{
		{"native", "/v1/chats/%s/history?limit=20"},
		{"AI SDK", "/v1/ai/chat/%s/messages?limit=20"},
	} {
		end := row{work: fmt.Sprintf("the last 20 messages of %d turns, %s", longHistory, route.name), baseline: fmt.Sprintf("of %d turns", shortHistory+1), target: 1.25}
		ours, theirs := fmt.Sprintf(route.path, long.ID), fmt.Sprintf(route.path, short.ID)
		if err := errors.Join(hasMessages(ctx, r, ours, 20), hasMessages(ctx, r, theirs, 20), end.alternate(r.rounds, timeGet(ctx, r, ours), timeGet(ctx, r, theirs))); err != nil {
			return nil, err
		}
		rows = append(rows, end)
	}
	whole := row{work: "all of those messages, AI SDK", baseline: "their events"}
	all := "/v1/ai/chat/" + long.ID + "/messages"
	err = errors.Join(hasMessages(ctx, r, all, 2*longHistory), whole.alternate(r.rounds, timeGet(ctx, r, all), timeGet(ctx, r, "/v1/chats/"+long.ID+"/events")))
	return append(rows, whole), err
}

// timeGet returns a side that takes the mean of a few reads of a path.
func timeGet(ctx context.Context, r *rig, path string) side {
	return func() (float64, error) {
		took, err := timed(func() error {
			for range readsPerSample {
				body, err := r.open(ctx, http.MethodGet, path, nil)
				if err != nil {
					return err
				}
				_, err = io.Copy(io.Discard, body)
				if err := errors.Join(err, body.Close()); err != nil {
					return err
				}
			}
			return nil
		})
		return took / readsPerSample, err
	}
}

func hasMessages(ctx context.Context, r *rig, path string, want int) error {
	body, err := r.open(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	var page struct{ Messages []json.RawMessage }
	if err = json.NewDecoder(body).Decode(&page); err == nil && len(page.Messages) != want {
		err = fmt.Errorf("%s has %d messages, and not %d", path, len(page.Messages), want)
	}
	return err
}
