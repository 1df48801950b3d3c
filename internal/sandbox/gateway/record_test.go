package gateway_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	tb "github.com/berth/berth/internal/testbed"
)

const someText = `{"type":"response.output_text.delta","delta":"word"}`

func completedWith(input int) string {
	return fmt.Sprintf(`{"type":"response.completed","response":{"model":"m-1","usage":{"input_tokens":%d,"output_tokens":2}}}`, input)
}

// holding sends a stream, and keeps it open.
func holding(w http.ResponseWriter, r *http.Request, events ...string) {
	_, _ = io.Copy(io.Discard, r.Body)
	streaming(sse(events...))(w, r)
	<-r.Context().Done()
}

// readUntil makes a call to OpenAI, and reads its reply up to a line that has mark.
func (f *fixture) readUntil(t *testing.T, body, mark string) (hangUp func()) {
	resp := tb.Must(http.Post(f.url+streamPaths[model.OpenAI], "application/json", strings.NewReader(body)))(t) //nolint:bodyclose // The caller does.
	for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
		if strings.Contains(lines.Text(), mark) {
			break
		}
	}
	return func() { _ = resp.Body.Close() }
}

func TestACallHasOneRecord(t *testing.T) {
	var f *fixture
	f = setUp(t, model.OpenAI, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Request-Id", fmt.Sprint("req_", f.calls.Load()))
		w.Header().Set("Retry-After", "0")
		switch f.calls.Load() {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			holding(w, r, someText, completedWith(7))
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	describe := func(r model.Record) string {
		return fmt.Sprintln(r.Provider, r.Asked, r.Model, r.Status, r.Code, r.HTTPStatus, r.RequestID, r.Tries, r.Tokens.Input, r.Estimated, r.FirstByte > 0, r.Took >= r.FirstByte)
	}
	defer f.readUntil(t, `{"model":"m"}`, "response.completed")()
	tb.Equal(t, "records, when the CLI has the reply's end", len(f.spent), 1)
	tb.Equal(t, "after a retry", describe(<-f.spent), "openai m m-1 completed  200 req_2 2 7 false true true\n")
	tb.Must(f.stream(t, streamPaths[model.OpenAI], `{"model":"m"}`))(t)
	tb.Equal(t, "refused", describe(<-f.spent), "openai m m-1 failed model_auth 401 req_3 1 0 false false true\n")

	for _, body := range []string{`{"model":"cheap","model":"dear"}`, `{"model":"cheap","mod\u0065l":"dear"}`, `{"model":["dear"]}`, `{"model":"a\u0000"}`} {
		tb.Contains(t, body, tb.Must(f.stream(t, streamPaths[model.OpenAI], body))(t), "does not pass the model")
	}
	tb.Equal(t, "records of what was not passed on", len(f.spent), 0)
}

// The model has a token for each byte.
func TestEstimatesFollowTheModel(t *testing.T) {
	request := func(name, word string) string {
		return fmt.Sprintf(`{"model":%q,"instructions":%q}`, name, strings.Repeat(word, 10_000))
	}
	for _, counts := range []bool{true, false} {
		f := setUp(t, model.OpenAI, func(w http.ResponseWriter, r *http.Request) {
			switch body, _ := io.ReadAll(r.Body); {
			case strings.HasSuffix(r.URL.Path, "/count_tokens") && counts:
				fmt.Fprintf(w, `{"input_tokens":%d}`, len(body))
			case strings.HasSuffix(r.URL.Path, "/count_tokens"):
				http.NotFound(w, r)
			case strings.Contains(string(body), "cut"):
				holding(w, r, someText, someText)
			default:
				streaming(sse(completedWith(len(body))))(w, r)
			}
		})
		cut := func() int64 {
			f.readUntil(t, request("m", "cut "), "word")()
			r := <-f.spent
			tb.Equal(t, "how it ended", []any{r.Status, r.Estimated, r.Tokens.Output > 0}, []any{event.Cancelled, true, true})
			return r.Tokens.Input / 1000
		}
		tb.Equal(t, "thousands, at first", cut(), map[bool]int64{true: 40, false: 10}[counts])
		tb.Must(f.stream(t, streamPaths[model.OpenAI], request("m", "ok")))(t)
		<-f.spent
		tb.Equal(t, "thousands, after a whole call", cut(), 40)
	}
}
