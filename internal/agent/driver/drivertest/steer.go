package drivertest

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	tb "github.com/berth/berth/internal/testbed"
)

// steered runs a turn, and steers it with a new mark at its first event of type T, or at once for [event.TurnStarted]. It then calls after.
func steered[T event.Data](ctx context.Context, s *subject, message string, after func()) (mark string, events tb.Events, err error) {
	mark = "steer" + tb.Marker()
	steers, ended := make(chan driver.Steer), make(chan struct{})
	var sending sync.WaitGroup
	defer sending.Wait()
	defer close(ended)
	send := sync.OnceFunc(func() {
		sending.Go(func() {
			select {
			case steers <- driver.Steer{ID: mark, Prompt: driver.Prompt{Message: "/help SAY " + mark}}:
				after()
			case <-ended:
			}
		})
	})
	emit := func(data event.Data) {
		events = append(events, data)
		if _, ok := data.(T); ok {
			send()
		}
	}
	emit(event.TurnStarted{})
	s.renewPermit()
	_, err = s.session.Turn(ctx, driver.Prompt{Message: message, Steers: steers}, emit)
	return mark, events, err
}

func checkSteering(t *testing.T, s *subject) {
	s.needs(t, driver.Steering)
	// check compares what the driver has said with what the model gets in the next turn.
	check := func(when, mark string, events tb.Events) (delivered int) {
		t.Helper()
		if !s.session.Alive() {
			s.restart(t, driver.Options{Session: s.session.ID()})
		}
		next := tb.Marker()
		tb.Equal(t, when+": the next turn", s.turn(t, "TEXT "+next).Text(), tb.Greeting)
		delivered = len(tb.Of[event.MessageDelivered](events))
		tb.Equal(t, when+": times in the history", strings.Count(strings.Join(s.model.Last(next).Texts, "\n"), "SAY "+mark), delivered)
		return delivered
	}
	joins := func(when, mark string, events tb.Events, err error) {
		t.Helper()
		tb.Check(t, err)
		tb.Contains(t, when+": the answer", events.Text(), mark)
		tb.Equal(t, when+": retractions", tb.Of[event.BlockRetracted](events), nil)
		tb.Equal(t, when+": deliveries", check(when, mark, events), 1)
	}
	mark, events, err := steered[event.TurnStarted](t.Context(), s, "SHELL sleep 0.5", func() {})
	joins("at once", mark, events, err)
	mark, events, err = steered[event.TextDelta](t.Context(), s, "SLOW 10", func() {})
	tb.Check(t, err)
	tb.Equal(t, "in text: it is answered", strings.Contains(events.Text(), mark), check("in text", mark, events) == 1)
	tb.Equal(t, "in text: retractions", tb.Of[event.BlockRetracted](events), nil)
	mark, events, err = steered[event.ToolStarted](t.Context(), s, "SHELL sleep 1; touch steered", func() {})
	joins("in a command", mark, events, err)
	tb.Eventually(t, "the command has ended", func() bool { return tb.Shell(t, s.box, "ls steered 2>/dev/null || true") != "" })
	s.restart(t, driver.Options{Session: s.session.ID()})
	check("in a resumed session", mark, events)

	mark, events, err = steered[event.TextDelta](t.Context(), s, "FAST 2", func() {})
	tb.Check(t, err)
	check("as the turn ends", mark, events)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	mark, events, err = steered[event.ToolStarted](ctx, s, "SHELL sleep 600", cancel)
	tb.Equal(t, "it was cancelled", errors.Is(err, context.Canceled), true)
	check("before a cancel", mark, events)
}

func checkOwnQuestions(t *testing.T, s *subject) {
	if s.AskOwn == "" {
		t.Skip("it asks only with berth's tool")
	}
	var asked []event.Question
	var events tb.Events
	prompt := driver.Prompt{Message: s.AskOwn, Ask: func(questions []event.Question) error {
		asked = append(asked, questions...)
		return nil
	}}
	s.renewPermit()
	tb.Must(s.session.Turn(t.Context(), prompt, func(data event.Data) { events = append(events, data) }))(t)
	tb.Equal(t, "the questions, after "+events.Text(), asked, []event.Question{{Question: "Which colour?", Options: []event.Option{{Label: "red"}, {Label: "blue"}}}})
	tb.Contains(t, "with nobody to ask", s.turn(t, s.AskOwn).Text(), "Which colour?")
}
