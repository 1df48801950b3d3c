package drivertest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	tb "github.com/berth/berth/internal/testbed"
)

func checkCutStream(t *testing.T, s *subject) {
	cut := s.model.HoldCuts()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var block string
	events, result, err := s.try(ctx, "FLAKY 2 CUT", func(data event.Data) {
		if delta, ok := data.(event.TextDelta); ok && delta.ID != block {
			block = delta.ID
			cut()
		}
	})
	tb.Check(t, err)
	tb.Equal(t, "remembered", result.Remembered, true)
	if s.HidesRetries {
		tb.Equal(t, "the text ends whole", strings.HasSuffix(events.Text(), tb.Greeting), true)
		return
	}
	tb.Equal(t, "text", events.Text(), tb.Greeting)
	tb.Equal(t, "retractions", len(tb.Of[event.BlockRetracted](events)), 2)
	tb.Equal(t, "notices", len(tb.Of[event.Notice](events)), 2)

	events = s.turn(t, "SHELL echo FLAKY 1 OVERLOAD") // in the reply to a tool's result
	tb.Equal(t, "the answer begins anew", strings.HasPrefix(events.Text(), "Tool said: "), true)
	tb.Equal(t, "notices of the overload", len(tb.Of[event.Notice](events)), 1)
}

func checkFailure(t *testing.T, s *subject) {
	events, _, err := s.try(t.Context(), "ERR401", nil)
	if err == nil || !strings.Contains(err.Error(), "scripted 401") {
		t.Errorf("got error %v, want the provider's message", err)
	}
	tb.Equal(t, "text", events.Text(), "")
	tb.Equal(t, "calls", len(s.model.Requests("ERR401")), 1)
	if _, _, err = s.try(t.Context(), "ERR429", nil); err == nil {
		t.Error("a rate limit did not fail the turn")
	}
	tb.Equal(t, "calls at a rate limit, all of them the gateway's", len(s.model.Requests("ERR429")), 5)
	tb.Equal(t, "the next turn", s.turn(t, "TEXT").Text(), tb.Greeting)
}

// A reply that the provider has cut short or refused is not asked for again.
func checkEarlyEnd(t *testing.T, s *subject) {
	for keyword, want := range map[string]event.FinishReason{"LENGTH": event.Length, "REFUSE": event.ContentFilter} {
		message := keyword + " " + tb.Marker()
		events, _, _ := s.try(t.Context(), message, nil)
		tb.Equal(t, "text", events.Text(), "Hello from the ")
		tb.Equal(t, "calls", len(s.model.Requests(message)), 1)
		if failure, ok := errors.AsType[*model.Error](s.permit.Failure()); !ok || failure.Finish != want {
			t.Errorf("%s: the gateway has the failure %v", keyword, s.permit.Failure())
		}
	}
}

// The context fills up in the middle of a turn. This goes on from [checkSettings], whose instructions must outlast the summary.
func checkCompaction(t *testing.T, s *subject) {
	const oldOutput = "said-long-ago"
	s.turn(t, "SHELL seq 500; printf said-%s-ago long")
	tb.Equal(t, "calls with the old output", len(s.model.Requests(oldOutput)), 1)
	events, _, err := s.try(t.Context(), "COMPACT true", nil)
	tb.Check(t, err)
	tb.Equal(t, "the command failed", tb.Only[event.ToolFinished](t, events).IsError, false)
	blocks := make(map[string]bool)
	for _, delta := range tb.Of[event.TextDelta](events) {
		blocks[delta.ID] = true
	}
	tb.Equal(t, "blocks of text, the summary not among them", len(blocks), 1)
	if !s.HidesCompaction {
		tb.Equal(t, "the notice", tb.Only[event.Notice](t, events), driver.Compacted)
	}

	s.restart(t, driver.Options{Session: s.session.ID(), Model: s.OtherModel, Instructions: laterInstructions})
	s.turn(t, "TEXT after the summary")
	request := s.model.Last("after the summary")
	tb.Equal(t, "has the old output", request.Has(oldOutput), false)
	tb.Equal(t, "has the instructions", request.Has(laterInstructions), true)
}

// A session must not keep a model that its chat no longer names.
func checkDefaultModelAgain(t *testing.T, s *subject) {
	asksForOther := func() bool {
		mark := tb.Marker()
		s.turn(t, "TEXT "+mark)
		request := s.model.Last(mark)
		return strings.Contains(request.Path, s.OtherModel+":") || slices.Contains(request.Texts, s.OtherModel)
	}
	s.restart(t, driver.Options{Model: s.OtherModel})
	tb.Equal(t, "the model that is named", asksForOther(), true)
	s.restart(t, driver.Options{Session: s.session.ID()})
	tb.Equal(t, "that model, once none is named", asksForOther(), false)
}

// A CLI that is told of a small context compacts when that is nearly full, and no sooner.
func checkContextSize(t *testing.T, s *subject) {
	s.restart(t, driver.Options{Model: s.OtherModel, ContextSize: 32_768})
	const oldOutput = "said-at-first"
	s.turn(t, "SHELL seq 500; printf said-%s-first at")
	for _, step := range []struct {
		tokens string
		kept   bool
	}{{"22000", true}, {"26000", false}} {
		mark := tb.Marker()
		s.turn(t, "USED "+step.tokens)
		s.turn(t, "TEXT "+mark)
		tb.Equal(t, "the old output is kept at "+step.tokens, s.model.Last(mark).Has(oldOutput), step.kept)
	}
}

// The silence is longer than any of a CLI's own limits.
func checkSilentModel(t *testing.T, s *subject) {
	events := s.turn(t, "SILENT 610s")
	tb.Equal(t, "text", events.Text(), tb.Greeting)
	tb.Equal(t, "calls", len(s.model.Requests("SILENT 610s")), 1)
}
