package e2e

import (
	"encoding/csv"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// At these prices, each of the scripted model's calls costs $1 on "dear" and 10 cents on "cheap".
const somePrices = `
[prices.dear]
input = 10_000
cached_input = 5000
output = 10_000

[prices."cheap-1.5"]
input = 1000
cached_input = 500
output = 1000
`

func dollars(cost *float64) string {
	if cost == nil {
		return "?"
	}
	return fmt.Sprint("$", *cost)
}

// report returns a line for each row of usage that has calls.
func (s *server) report(t *testing.T, filter berth.UsageFilter) (lines []string) {
	for _, u := range tb.Must(s.Usage(t.Context(), filter))(t) {
		if u.ModelCalls > 0 {
			lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(u.Chat, u.User, u.Agent, u.Model, u.InputTokens, dollars(u.CostUSD))), " "))
		}
	}
	return lines
}

func TestUsage(t *testing.T) {
	t.Parallel()
	admin := configured(t, somePrices+"[agents.helper]\nmodel = 'cheap-1.5'")
	s := admin.as(t, "acme")
	const formula = `=HYPERLINK("x",1)`
	first := s.chat(t, berth.ChatOptions{ID: "first", Model: "dear", User: "ann"})
	tb.Equal(t, "a turn of two calls", say(t, first, "SHELL true").Usage, event.Usage{InputTokens: 200, CachedInputTokens: 40, OutputTokens: 20, CostUSD: new(2.0)})
	say(t, first, "FLAKY 1 ERR500 "+unique())
	record := tb.Must(first.Turn(t.Context(), 2))(t)
	call := record.ModelCalls[0]
	tb.Equal(t, "its call", []any{len(record.ModelCalls), call.Model, call.Provider, call.Status, call.Tries, call.Usage}, []any{1, "dear", "anthropic", "completed", 2, *record.Usage})

	fork := tb.Must(first.Fork(t.Context(), berth.ForkOptions{ID: "fork", User: formula}))(t)
	inherited := tb.Must(fork.Turn(t.Context(), 2))(t)
	tb.Equal(t, "a fork's", []any{fork.Usage, inherited.Usage == nil, len(inherited.ModelCalls)}, []any{event.Usage{}, true, 0})
	say(t, fork, "TEXT")
	tb.Check(t, first.Rewind(t.Context(), 0))
	tb.Equal(t, "after a rewind", dollars(tb.Must(s.Chat(t.Context(), "first"))(t).Usage.CostUSD), "$3")
	tb.Check(t, first.Delete(t.Context()))
	say(t, s.chat(t, berth.ChatOptions{ID: "helped", Agent: "helper", User: "ann"}), "TEXT")
	say(t, admin.chat(t, berth.ChatOptions{Model: "dear", User: "ann"}), "TEXT")

	tb.Check(t, admin.stop())
	admin.args = append(admin.args, withConfig(t, "[prices.dear]\ninput = 0\noutput = 1000"))
	admin.start(t)
	tb.Equal(t, "at a new price", dollars(say(t, fork, "TEXT").Usage.CostUSD), "$0.01")
	tb.Must(fork.Update(t.Context(), berth.ChatPatch{Model: new("other"), User: new("bob")}))(t)
	tb.Equal(t, "with no price", dollars(say(t, fork, "TEXT").Usage.CostUSD), "?")
	tb.Equal(t, "that chat", dollars(tb.Must(s.Chat(t.Context(), "fork"))(t).Usage.CostUSD), "?")

	by := func(groups string) berth.UsageFilter { return berth.UsageFilter{GroupBy: strings.Fields(groups)} }
	tb.Equal(t, "by user", s.report(t, by("user")), []string{formula + " 200 $1.01", "ann 400 $3.1", "bob 100 ?"})
	tb.Equal(t, "by model", s.report(t, by("model")), []string{"cheap-1.5 100 $0.1", "dear 500 $4.01", "other 100 ?"})
	tb.Equal(t, "a user's", s.report(t, berth.UsageFilter{User: "ann", GroupBy: []string{"agent", "chat"}}), []string{"first 300 $3", "helped helper 100 $0.1"})
	tb.Equal(t, "all tenants'", admin.report(t, by("tenant")), []string{"700 ?", "100 $1"})
	tb.Equal(t, "other dates", s.report(t, berth.UsageFilter{From: "2001-01-01", To: time.Now().AddDate(0, 0, -2).Format(time.DateOnly)}), nil)
	total := tb.Must(s.Usage(t.Context(), by("tenant")))(t)[0]
	tb.Equal(t, "the tenant's", []any{total.Turns, total.ModelCalls, total.PricedUSD, total.UnpricedTokens}, []any{int64(6), int64(7), 4.11, int64(110)})
	for _, u := range tb.Must(s.Usage(t.Context(), by("chat")))(t) {
		tb.Equal(t, "live time, and a chat, in the row of "+u.Chat, u.LiveSeconds > 0 && u.Chat != "", true)
	}

	file := tb.Must(s.UsageCSV(t.Context(), by("user")))(t)
	defer file.Close()
	text := string(tb.Must(io.ReadAll(file))(t))
	var cells []string
	for _, row := range tb.Must(csv.NewReader(strings.NewReader(text)).ReadAll())(t) {
		cells = append(cells, row[3], row[19])
	}
	tb.Equal(t, "as CSV", cells, []string{"user", "cost_usd", "'" + formula, "1.01", "ann", "3.1", "bob", ""})
	tb.Equal(t, "lines of CSV, read in pages", strings.Count(s.request(t, "GET", "/v1/usage?group_by=user&limit=1", "", "Accept", "text/csv").body, "\n"), 4)
	next := s.request(t, "GET", "/v1/usage?group_by=user&limit=2", "").lines(t)[0]["next"]
	tb.Equal(t, "rows on the second page", len(s.request(t, "GET", fmt.Sprint("/v1/usage?group_by=user&cursor=", next), "").lines(t)[0]["usage"].([]any)), 1)
	for query, cause := range map[string]string{
		"group_by=colour": "group_by takes", "from=01/02/2030": "2026-01-31", "from=2030-01-02&to=2030-01-01": "is after", "from=2020-01-02&days=2": "not both",
		"format=xml": "json or csv", "cursor=x": "cursor",
	} {
		s.request(t, "GET", "/v1/usage?"+query, "").is(t, 422, cause)
	}
}

func TestBudgets(t *testing.T) {
	t.Parallel()
	admin := configured(t, somePrices+"[agents.frugal]\nbudget = { turn_usd = 1 }\n[providers.anthropic.models]\nmapped = 'deployment'", "--chat-usd=100")
	run := func(name string, test func(t *testing.T, s *server, limit func(berth.Limits))) {
		t.Run(name, func(t *testing.T) {
			id := unique()
			test(t, admin.as(t, id), func(l berth.Limits) { admin.limit(t, id, l) })
		})
	}
	run("a turn's, which a chat cannot raise above its agent's", func(t *testing.T, s *server, _ func(berth.Limits)) {
		chat := s.chat(t, berth.ChatOptions{Agent: "frugal", Model: "dear", Budget: &berth.Budget{TurnUSD: 50}})
		result := try(t, chat, "SHELL touch made")
		result.failed(t, "budget_exceeded", "This turn", "$1.")
		tb.Equal(t, "its cost and its work", dollars(result.Usage.CostUSD)+shell(t, chat, "ls"), "$1made")
		say(t, chat, "TEXT")
	})
	run("a chat's", func(t *testing.T, s *server, _ func(berth.Limits)) {
		chat := s.chat(t, berth.ChatOptions{Model: "cheap-1.5", Budget: &berth.Budget{ChatUSD: 0.3}})
		say(t, chat, "SHELL true")
		say(t, chat, "TEXT")
		refused(t, sendError(t, chat, "TEXT"), 403, "budget_exceeded", "This chat", "$0.3.")
		tb.Must(chat.Update(t.Context(), berth.ChatPatch{Budget: &berth.Budget{}}))(t)
		say(t, chat, "TEXT")
	})
	run("a user's and a tenant's", func(t *testing.T, s *server, limit func(berth.Limits)) {
		of := func(user string) *berth.Chat { return s.chat(t, berth.ChatOptions{Model: "dear", User: user}) }
		gone := of("ann")
		say(t, gone, "TEXT")
		tb.Check(t, gone.Delete(t.Context()))
		ann, nobody := of("ann"), of("")
		for cause, limits := range map[string]berth.Limits{
			"user has reached its budget of $1 a day": {UserDailyUSD: new(1.0)}, "user has reached its budget of $1 a month": {UserMonthlyUSD: new(1.0)},
			"tenant has reached its budget of $1 a day": {DailyUSD: new(1.0)}, "tenant has reached its budget of $1 a month": {MonthlyUSD: new(1.0)},
		} {
			limit(limits)
			refused(t, sendError(t, ann, "TEXT"), 403, "budget_exceeded", cause)
		}
		limit(berth.Limits{UserDailyUSD: new(1.0)})
		say(t, of("bob"), "TEXT")
		say(t, nobody, "SHELL true")
	})
	run("a model with no price", func(t *testing.T, s *server, limit func(berth.Limits)) {
		chat := s.chat(t, berth.ChatOptions{Model: "other"})
		try(t, chat, "TEXT").failed(t, "model_unpriced", `[prices."other"]`)
		try(t, s.chat(t, berth.ChatOptions{Model: "mapped"}), "SHELL true").failed(t, "model_unpriced", `[prices."deployment"]`)
		limit(berth.Limits{ChatUSD: new(0.0)})
		say(t, chat, "TEXT")
	})
	run("a list of models", func(t *testing.T, s *server, limit func(berth.Limits)) {
		earlier := s.chat(t, berth.ChatOptions{Model: "dear"})
		limit(berth.Limits{Models: []string{"cheap-*"}})
		refused(t, sendError(t, earlier, "TEXT"), 403, "model_not_allowed", "cheap-*")
		_, err := s.NewChat(t.Context(), berth.ChatOptions{Model: "not-cheap-1.5"})
		refused(t, err, 403, "model_not_allowed")
		try(t, s.chat(t, berth.ChatOptions{}), "TEXT").failed(t, "model_not_allowed")

		limit(berth.Limits{Models: []string{"cheap-*", "claude-haiku-*"}})
		s.chat(t, berth.ChatOptions{Model: "haiku"})
		chat := s.chat(t, berth.ChatOptions{Model: "cheap-1.5"})
		_, err = chat.Update(t.Context(), berth.ChatPatch{Model: new("dear")})
		refused(t, err, 403, "model_not_allowed")
		result := say(t, chat, `SHELL curl -s -d '{"model": "dear", "stream": true}' "$http_proxy/anthropic/v1/messages"`)
		tb.Contains(t, "the agent's own call", result.Text(), "model_not_allowed")
		tb.Equal(t, "the cost", dollars(result.Usage.CostUSD), "$0.2")
	})
	admin.request(t, "POST", "/v1/chats", `{"budget": {"turn_usd": -1}}`).is(t, 422, "turn_usd")
	admin.request(t, "POST", "/v1/chats", `{"user": "a\nb"}`).is(t, 422, "user")
}
