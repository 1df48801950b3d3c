package e2e

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// A providerLog stands before model servers, names each request, and notes the tokens that they report for it.
type providerLog struct {
	down atomic.Bool // The provider "shaky" is.
	hold atomic.Bool // A reply stops after its first text, until the caller hangs up. The model goes on, and reports.

	ids  atomic.Int64
	mu   sync.Mutex
	byID map[string]loggedCall
}

type loggedCall struct {
	usage event.Usage
	held  bool
}

// serve returns the URL of a provider.
func (l *providerLog) serve(t *testing.T, name, upstream string) string {
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name == "shaky" && l.down.Load() {
			http.Error(w, "overloaded", http.StatusServiceUnavailable)
			return
		}
		ctx, id := r.Context(), fmt.Sprint("req_", l.ids.Add(1))
		if l.hold.Load() {
			ctx = context.WithoutCancel(ctx)
		}
		req, _ := http.NewRequestWithContext(ctx, r.Method, upstream+r.URL.RequestURI(), strings.NewReader(string(peek(r))))
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		defer resp.Body.Close()
		for _, header := range []string{"Content-Type", "Retry-After"} {
			w.Header().Set(header, resp.Header.Get(header))
		}
		w.Header().Set("X-Request-Id", id)
		w.WriteHeader(resp.StatusCode)
		if err := l.relay(w, resp.Body, id); err != nil {
			panic(http.ErrAbortHandler)
		}
		if l.hold.Load() && strings.Contains(resp.Header.Get("Content-Type"), "event-stream") {
			<-r.Context().Done()
		}
	}))
	t.Cleanup(front.Close)
	return front.URL
}

func (l *providerLog) relay(w http.ResponseWriter, reply io.Reader, id string) error {
	var call loggedCall
	lines, hasText := bufio.NewScanner(reply), false
	for lines.Buffer(nil, 1<<20); lines.Scan(); {
		e := gjson.Parse(strings.TrimPrefix(lines.Text(), "data: "))
		if noteUsage(e, &call.usage) {
			l.mu.Lock()
			l.byID[id] = call
			l.mu.Unlock()
		}
		if !call.held {
			fmt.Fprintln(w, lines.Text())
			_ = http.NewResponseController(w).Flush()
		}
		hasText = hasText || e.Get("delta").Str+e.Get("delta.text").Str != ""
		call.held = call.held || hasText && lines.Text() == "" && l.hold.Load()
	}
	return lines.Err()
}

// noteUsage reads an event, and reports whether it has a reply's final figures.
func noteUsage(e gjson.Result, u *event.Usage) bool {
	n := func(path string) int64 { return e.Get(path).Int() }
	switch kind := e.Get("type").Str; {
	case kind == "message_start":
		u.CachedInputTokens = n("message.usage.cache_read_input_tokens")
		u.InputTokens = n("message.usage.input_tokens") + u.CachedInputTokens
		return false
	case kind == "message_delta":
		u.OutputTokens = n("usage.output_tokens")
	case kind == "response.completed", kind == "response.incomplete":
		u.InputTokens, u.CachedInputTokens = n("response.usage.input_tokens"), n("response.usage.input_tokens_details.cached_tokens")
		u.OutputTokens, u.ReasoningTokens = n("response.usage.output_tokens"), n("response.usage.output_tokens_details.reasoning_tokens")
	case e.Get("usageMetadata").Exists():
		u.InputTokens, u.CachedInputTokens, u.OutputTokens = n("usageMetadata.promptTokenCount"), n("usageMetadata.cachedContentTokenCount"), n("usageMetadata.candidatesTokenCount")
	default:
		return false
	}
	return true
}

// books are a test's own sums of the turns that it has run.
type books struct {
	*server
	log            *providerLog
	turns          int
	calls          []berth.ModelCall
	byChat, byUser map[string]event.Usage
	total          event.Usage
}

// enter adds a chat's last turn, which must agree with its calls, with its event if that is given, and with the chat.
func (b *books) enter(t *testing.T, id string, finished ...event.TurnFinished) {
	t.Helper()
	chat := tb.Must(b.Chat(t.Context(), id))(t)
	record := tb.Must(chat.Turn(t.Context(), chat.Turns))(t)
	var sum event.Usage
	for _, call := range record.ModelCalls {
		u := call.Usage
		nanodollars := 1250*(u.InputTokens-u.CachedInputTokens) + 125*u.CachedInputTokens + 10_000*u.OutputTokens
		tb.Equal(t, "a call's cost", u.CostUSD, new(float64(nanodollars)/1e9))
		sum.Add(u)
	}
	tb.Equal(t, "the turn's record", *record.Usage, sum)
	for _, end := range finished {
		tb.Equal(t, "the turn's event", end.Usage, sum)
	}
	ofChat, ofUser := b.byChat[id], b.byUser[chat.User]
	for _, u := range []*event.Usage{&ofChat, &ofUser, &b.total} {
		u.Add(sum)
	}
	b.turns, b.calls, b.byChat[id], b.byUser[chat.User] = b.turns+1, append(b.calls, record.ModelCalls...), ofChat, ofUser
	tb.Equal(t, "the chat", []any{chat.Usage, chat.Tokens}, []any{ofChat, ofChat.InputTokens + ofChat.OutputTokens})
}

// run runs a turn that must end with a status. A turn that is to be cancelled is, at its first text.
func (b *books) run(t *testing.T, chat *berth.Chat, message string, want event.Status) turn {
	t.Helper()
	result := try(t, chat, message, once[event.TextDelta](func() {
		if want == event.Cancelled {
			tb.Check(t, chat.Cancel(t.Context()))
		}
	}))
	tb.Equal(t, fmt.Sprintf("the status of %q (%v)", message, result.Error), result.Status, want)
	b.enter(t, chat.ID, result.TurnFinished)
	return result
}

func (b *books) useScripted(t *testing.T, cli berth.CLI) {
	chat := b.chat(t, berth.ChatOptions{CLI: cli, Provider: "shaky-" + string(cli), User: "ann"})
	b.run(t, chat, "SHELL true", event.Completed)
	b.run(t, chat, "SLOW 5000", event.Cancelled)
	b.run(t, chat, "FLAKY 1 ERR429 "+unique(), event.Completed)
	b.run(t, chat, "FLAKY 1 CUT "+unique(), event.Completed)
	b.run(t, chat, "SUBAGENT SHELL true", event.Completed)
	b.log.down.Store(true)
	tb.Contains(t, "the notices", b.run(t, chat, "SHELL true", event.Completed).notices(), "Falling back")
	b.log.down.Store(false)
	b.run(t, chat, "ERR401", event.Failed)

	fork := tb.Must(chat.Fork(t.Context(), berth.ForkOptions{User: "bob", Turn: new(5)}))(t)
	b.run(t, fork, "TEXT", event.Completed)
	b.awaitParked(t, chat)
	b.run(t, chat, "THINK", event.Completed)
	for _, more := range []object{nil, regenerate} {
		b.useChat(t, chat, "m", "TEXT", more).is(t, 200, "Hello")
		b.enter(t, chat.ID)
	}
	b.run(t, chat, "LENGTH", event.Failed)
	tb.Check(t, chat.Delete(t.Context()))
	b.run(t, fork, "SLOW 5000", event.Cancelled)
	b.run(t, fork, "SHELL true", event.Completed)
}

// useLlama begins with a cut call, for which berth knows nothing yet of the model's tokens.
func (b *books) useLlama(t *testing.T, cli berth.CLI) {
	chat := b.chat(t, berth.ChatOptions{CLI: cli, Provider: "llama-" + string(cli), User: "bob"})
	for _, status := range slices.Repeat([]event.Status{event.Cancelled, event.Completed, event.Cancelled}, rounds(1, 2)) {
		b.log.hold.Store(status == event.Cancelled)
		b.run(t, chat, "Go on.", status)
	}
	b.log.hold.Store(false)
}

// compareWithLog checks each call against the providers' log, and the reverse.
func (b *books) compareWithLog(t *testing.T) {
	b.log.mu.Lock()
	defer b.log.mu.Unlock()
	for _, call := range b.calls {
		logged, reported := b.log.byID[call.RequestID]
		delete(b.log.byID, call.RequestID)
		got := call.Usage
		switch got.CostUSD = nil; {
		case logged.held:
			ratio := float64(got.InputTokens+got.OutputTokens) / float64(logged.usage.InputTokens+logged.usage.OutputTokens)
			if t.Logf("%s: a cut call's estimate is %.2f of llama.cpp's count", call.Provider, ratio); !got.Estimated || ratio < 0.5 || ratio > 2 {
				t.Errorf("got %+v for %+v", got, logged.usage)
			}
		case reported:
			tb.Equal(t, "a call to "+call.Provider, got, logged.usage)
		case call.Status == "completed" || got.Estimated != (got.InputTokens > 0) || strings.HasPrefix(call.Provider, "llama"):
			t.Errorf("the providers have reported nothing for %+v", call)
		}
	}
	tb.Equal(t, "calls that berth has no record of", len(b.log.byID), 0)
}

func (b *books) reported(t *testing.T, by string) map[string]event.Usage {
	sums := make(map[string]event.Usage)
	var turns, calls int64
	for _, u := range tb.Must(b.Usage(t.Context(), berth.UsageFilter{GroupBy: []string{by}}))(t) {
		turns, calls = turns+u.Turns, calls+u.ModelCalls
		sums[u.Chat+u.User] = event.Usage{
			InputTokens: u.InputTokens, CachedInputTokens: u.CachedInputTokens, OutputTokens: u.OutputTokens, ReasoningTokens: u.ReasoningTokens,
			CostUSD: u.CostUSD, Estimated: u.EstimatedCalls > 0,
		}
	}
	tb.Equal(t, "turns and calls, by "+by, []int64{turns, calls}, []int64{int64(b.turns), int64(len(b.calls))})
	return sums
}

// Under BERTH_TEST_FULL this has 55 turns, on all the CLIs.
func TestEveryCountAgrees(t *testing.T) {
	t.Parallel()
	clis := []berth.CLI{berth.Codex, berth.Claude, berth.Gemini}[:rounds(1, 3)]
	log := &providerLog{byID: make(map[string]loggedCall)}
	urls := map[string]string{"llama": log.serve(t, "llama", startLlama(t))}
	config := "[prices.m]\ninput = 1.25\ncached_input = 0.125\noutput = 10\n"
	for _, name := range []string{"llama", "shaky", "steady"} {
		urls[name] = cmp.Or(urls[name], log.serve(t, name, scriptedModel.URL))
		for cli, api := range map[string]string{"codex": "openai", "claude": "anthropic", "gemini": "google"} {
			config += fmt.Sprintf("[providers.%s-%s]\napi = %q\nurl = %q\nmodels.'*' = 'm'\n", name, cli, api, urls[name]+map[string]string{"openai": "/v1"}[api])
			if name == "shaky" {
				config += fmt.Sprintf("fallbacks = ['steady-%s']\nretry_time = '100ms'\n", cli)
			}
		}
	}
	admin := newBinary(t, withConfig(t, config), "--max-live=1", "--pool-memory=0")
	b := &books{server: admin.as(t, "acme"), log: log, byChat: make(map[string]event.Usage), byUser: make(map[string]event.Usage)}
	for _, cli := range clis {
		if b.useScripted(t, cli); cli != berth.Gemini { // llama.cpp lacks Google's API.
			b.useLlama(t, cli)
		}
	}
	metric := func(pattern string) (sum float64) {
		for line := range strings.Lines(admin.request(t, "GET", "/metrics", "").body) {
			if strings.HasPrefix(line, pattern) {
				sum += gjson.Parse(strings.Fields(line)[1]).Num
			}
		}
		return sum
	}
	tb.Equal(t, "the metrics", fmt.Sprintf("%.0f %.9f", metric("berth_tokens_total"), metric("berth_cost_usd_total")),
		fmt.Sprintf("%d %.9f", b.total.InputTokens+b.total.OutputTokens, *b.total.CostUSD))

	killed := b.chat(t, berth.ChatOptions{CLI: berth.Codex, Provider: "steady-codex", User: "ann"})
	tb.Check(t, sendError(t, killed, "SLOW 5000"))
	tb.Eventually(t, "the call's reply is on record", func() bool {
		calls := tb.Must(killed.Turn(t.Context(), 1))(t).ModelCalls
		return len(calls) == 1 && calls[0].FirstByteMS != nil
	})
	admin.kill()
	admin.start(t)
	end, _ := awaitEvent[event.TurnFinished](t, killed, 0)
	b.enter(t, killed.ID, end)
	last := b.calls[len(b.calls)-1]
	tb.Equal(t, "a call that a kill has cut", []any{last.Code, last.Usage.Estimated, last.Usage.InputTokens > 1000, last.Usage.OutputTokens > 0, last.DurationMS > 0},
		[]any{"server_stopped", true, true, true, true})

	b.compareWithLog(t)
	tb.Equal(t, "by chat", b.reported(t, "chat"), b.byChat)
	tb.Equal(t, "by user", b.reported(t, "user"), b.byUser)
	tb.Equal(t, "by tenant", b.reported(t, "tenant")[""], b.total)
	t.Logf("%d turns, %d calls, %d tokens, %s", b.turns, len(b.calls), b.total.InputTokens+b.total.OutputTokens, dollars(b.total.CostUSD))
}
