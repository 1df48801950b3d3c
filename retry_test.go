package berth_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
)

// A script answers requests in order, with no network, and notes when each came.
type script struct {
	replies []http.HandlerFunc // The last is repeated.
	times   []time.Time
}

func (s *script) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	s.replies[min(len(s.times), len(s.replies)-1)](w, r)
	s.times = append(s.times, time.Now())
	return w.Result(), nil
}

func scripted(t *testing.T, replies ...http.HandlerFunc) (*berth.Chat, *script) {
	s := &script{replies: []http.HandlerFunc{body(`{"id":"c"}`)}}
	client := berth.NewClient("http://berth.test", "")
	client.HTTPClient = &http.Client{Transport: s}
	chat, err := client.Chat(t.Context(), "c")
	if err != nil {
		t.Fatal(err)
	}
	*s = script{replies: replies}
	return chat, s
}

func body(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, text) }
}

func refusal(status int, retryAfter string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(status)
	}
}

var (
	started  = body(`{"seq":1,"type":"turn.started"}`)
	finished = body(`{"seq":2,"type":"turn.finished"}`)
)

func send(t *testing.T, chat *berth.Chat) (seqs []int64, _ error) {
	for e, err := range chat.Send(t.Context(), "hi") {
		if err != nil {
			return seqs, err
		}
		seqs = append(seqs, e.Seq)
	}
	return seqs, nil
}

func TestAResumedStreamWaitsOutARefusal(t *testing.T) {
	for _, c := range []struct {
		status     int
		retryAfter string
		wait       time.Duration
	}{
		{429, "7", 7 * time.Second},
		{429, "60", time.Minute},                                // longer than the window
		{429, "Sat, 01 Jan 2000 00:00:09 GMT", 9 * time.Second}, // synctest's clock starts at that midnight
		{429, "99999", 5 * time.Minute},
		{429, "soon", 0},
		{408, "", 0},
		{502, "3", 3 * time.Second},
	} {
		t.Run(fmt.Sprint(c.status, " ", c.retryAfter), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				chat, s := scripted(t, started, refusal(c.status, c.retryAfter), finished)
				if seqs, err := send(t, chat); err != nil || !slices.Equal(seqs, []int64{1, 2}) {
					t.Fatalf("got %v, %v", seqs, err)
				}
				if wait := s.times[2].Sub(s.times[1]); wait.Round(time.Second) != c.wait {
					t.Errorf("it waited %s, want %s", wait, c.wait)
				}
			})
		})
	}
}

func TestARefusalThatLastsEndsAStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, status := range []int{429, 403} {
			chat, s := scripted(t, started, refusal(status, "5"))
			if _, err := send(t, chat); !errors.Is(err, berth.ErrUnfinished) || (len(s.times) == 2) != (status == 403) {
				t.Errorf("%d: got %v after %d requests", status, err, len(s.times))
			}
		}
	})
}

func TestFollowAndAnswerWaitOutARateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chat, _ := scripted(t, refusal(429, "5"), started)
		for _, err := range chat.Follow(t.Context(), 0) {
			if err != nil {
				t.Error("Follow:", err)
			}
			break
		}
		chat, _ = scripted(t, refusal(429, "5"), body("{}"))
		if _, err := chat.Answer(t.Context(), "call", event.Answer{Error: "no"}); err != nil {
			t.Error("Answer:", err)
		}
	})
}

func TestOnlyACancelThatNamesItsTurnIsRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chat, _ := scripted(t, refusal(429, "5"), body("{}"))
		if err := chat.CancelTurn(t.Context(), berth.CancelOptions{Turn: 1}); err != nil {
			t.Error(err)
		}
		chat, _ = scripted(t, refusal(429, "5"), body("{}"))
		err := chat.CancelTurn(t.Context(), berth.CancelOptions{})
		if problem, ok := errors.AsType[*berth.Error](err); !ok || problem.RetryAfter != 5*time.Second {
			t.Errorf("got %#v", err)
		}
	})
}
