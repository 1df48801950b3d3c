package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// TestRandomMessages sends, steers, interrupts, withdraws, cancels, rewinds and stops the server, and compares
// what was acknowledged with the log, and the log with what the model has had.
func TestRandomMessages(t *testing.T) {
	t.Parallel()
	for seed := range uint64(rounds(2, 20)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random, ctx, mark := rand.New(rand.NewPCG(seed, 26)), t.Context(), unique()
			s := newServer(t, "--shutdown-grace=1ns")
			crash := func() { tb.Check(t, s.stop()) }
			if seed%2 == 1 && !testing.Short() {
				s = newBinary(t)
				crash = s.kill
			}
			chat := s.chat(t, berth.ChatOptions{CLI: berth.Claude})
			var sent []berth.PostedMessage
			withdrawn := make(map[string]bool)
			allow := func(err error, codes ...string) {
				if problem, ok := errors.AsType[*berth.Error](err); !ok || !slices.Contains(codes, problem.Code) {
					tb.Check(t, err)
				}
			}
			for step := range 40 {
				switch n := random.IntN(20); {
				case n < 12 || len(sent) == 0:
					when := []event.WhenBusy{event.Queue, event.Queue, event.Queue, event.Steer, event.Steer, event.Interrupt}[random.IntN(6)]
					id := fmt.Sprint(mark, "n", step, "x")
					sent = append(sent, postText(t, chat, when, id, fmt.Sprint(id, " SLOW ", 1+random.IntN(2))))
				case n < 14:
					id := sent[max(0, len(sent)-1-random.IntN(3))].ID
					err := chat.Withdraw(ctx, id)
					withdrawn[id] = err == nil
					allow(err, "message_started")
				case n < 16:
					tb.Check(t, chat.Cancel(ctx))
				case n < 18:
					err := chat.Rewind(ctx, 0)
					allow(err, "turn_running", "invalid_request")
				case n < 19:
					crash()
					s.start(t)
				default:
					awaitEvent[event.TurnFinished](t, chat, postText(t, chat, event.Queue, "", "TEXT").Seq)
				}
				time.Sleep(time.Duration(random.IntN(120)) * time.Millisecond) // to vary the races
			}
			tb.Eventually(t, "the queue has run", func() bool { now := via(t, s, chat); return !now.Running && now.Queued == 0 })
			checkMessages(t, chat, mark, sent, withdrawn)
		})
	}
}

func checkMessages(t *testing.T, chat *berth.Chat, mark string, sent []berth.PostedMessage, withdrawn map[string]bool) {
	var taken, delivered, inTurn []string
	cutShort := make(map[string]event.Status) // the messages of turns that did not complete
	for e, err := range chat.Events(t.Context(), 0) {
		tb.Check(t, err)
		switch d := e.Data.(type) {
		case event.TurnStarted:
			taken, inTurn = append(taken, d.MessageID), []string{d.MessageID}
		case event.MessageDelivered:
			if delivered = append(delivered, d.ID); d.Steered {
				taken, inTurn = append(taken, d.ID), append(inTurn, d.ID)
			}
		case event.MessageWithdrawn: // A cancel withdraws one that is about to begin.
			tb.Equal(t, "why "+d.ID+" was dropped", d.Error, nil)
			withdrawn[d.ID] = true
		case event.TurnFinished:
			for _, id := range inTurn {
				if d.Status != event.Completed {
					cutShort[id] = d.Status
				}
			}
		}
	}
	var prompts []string // what each call to the model has had that the one before had not
	for _, request := range scriptedModel.Requests(mark) {
		for _, m := range sent {
			times := 0
			for _, text := range request.Texts {
				if !strings.Contains(text, "<earlier_turns>") {
					times += strings.Count(text, m.Text)
				}
			}
			if times > 1 && cutShort[m.ID] == "" {
				t.Errorf("the model has %s %d times in one call", m.ID, times)
			}
			if times > 0 && !slices.Contains(prompts, m.ID) {
				prompts = append(prompts, m.ID)
			}
		}
	}
	count := func(list []string, id string) int {
		return len(slices.DeleteFunc(slices.Clone(list), func(other string) bool { return other != id }))
	}
	for i, m := range sent {
		want := 1
		if withdrawn[m.ID] {
			want = 0
		}
		tb.Equal(t, "turns that took "+m.ID, count(taken, m.ID), want)
		if got := count(delivered, m.ID); got != want && (got != 0 || cutShort[m.ID] != event.Cancelled) {
			t.Errorf("%s was delivered %d times", m.ID, got)
		}
		if got := count(prompts, m.ID); got != want && (got != 0 || cutShort[m.ID] == "") {
			t.Errorf("%s reached the model %d times", m.ID, got)
		}
		for _, later := range sent[i+1:] {
			mayOvertake := later.WhenBusy != event.Queue && later.WhenBusy != m.WhenBusy
			if a, b := slices.Index(taken, m.ID), slices.Index(taken, later.ID); b >= 0 && a > b && !mayOvertake {
				t.Errorf("%s (%s) overtook %s (%s)", later.ID, later.WhenBusy, m.ID, m.WhenBusy)
			}
		}
	}
	if t.Failed() {
		t.Log(strings.ReplaceAll(story(t, chat), mark, ""))
	}
}
