package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/berth/berth"
)

var berthFormat = format{`"type":"text.delta"`, `"type":"turn.finished"`, func(l line) string { return l.Text }}

// longReply gives each sample a conversation of its own, since a few such replies would fill a CLI's context.
func longReply(ctx context.Context, r *rig, cli bareCLI) ([]row, error) {
	long := row{work: "a reply of 20,000 deltas, " + cli.Name, baseline: "bare warm CLI", target: 1.2}
	prompt, want := deltas(20_000)
	err := long.interleave(r.fewer(cli.replyCost), func() (float64, error) {
		chat, _, err := firstTurn(ctx, r, cli)
		if err != nil {
			return 0, err
		}
		settle()
		t, err := timeReply(ctx, r, chat, prompt, want)
		return t.finished, errors.Join(err, chat.Delete(ctx))
	}, func() (float64, error) {
		bare, err := cli.startWarm(ctx, r)
		if err != nil {
			return 0, err
		}
		defer bare.close()
		settle()
		t, text, err := bare.turn(prompt)
		return t.finished, errors.Join(err, sameText(text, want))
	})
	return []row{long}, err
}

// deltas returns the prompt for a reply of n deltas, and that reply's text.
func deltas(n int) (prompt, reply string) {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "w%d ", i)
	}
	return fmt.Sprint("FAST ", n), text.String()
}

// timeReply reads a turn of berth's just as a bare CLI's is read, and checks its text.
func timeReply(ctx context.Context, r *rig, chat *berth.Chat, prompt, want string) (timing, error) {
	began := time.Now()
	body, err := r.open(ctx, http.MethodPost, "/v1/chats/"+chat.ID+"/turns", object{"message": prompt})
	if err != nil {
		return timing{}, err
	}
	defer body.Close()
	lines := scanLines(body)
	t, text, err := berthFormat.read(lines, began)
	if err == nil && !strings.Contains(lines.Text(), `"status":"completed"`) {
		err = fmt.Errorf("a turn did not complete: %s", lines.Text())
	}
	_, _ = io.Copy(io.Discard, body) // so that the connection is used again
	return t, errors.Join(err, sameText(text, want))
}

func sameText(got, want string) error {
	if strings.TrimSpace(got) != strings.TrimSpace(want) {
		return fmt.Errorf("the reply is %d bytes that begin %.80q, and not the %d that were sent", len(got), got, len(want))
	}
	return nil
}
