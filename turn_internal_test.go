package berth

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"
	"time"
)

// flaky serves a turn of five events. Each reply breaks off in its second line, and none goes past limit.
func flaky(t *testing.T, limit int) *Chat {
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		after, _ := strconv.Atoi(r.URL.Query().Get("after"))
		if after >= limit {
			return
		}
		kind := map[bool]string{false: "notice", true: "turn.finished"}[after == 4]
		fmt.Fprintf(w, "\n{\"seq\":%d,\"type\":%q}\n{\"seq\":", after+1, kind)
	}))
	t.Cleanup(srv.Close)
	return (&Chat{ID: "c"}).bind(NewClient(srv.URL, ""))
}

func collect(t *testing.T, chat *Chat) (seqs []int64, _ error) {
	for e, err := range chat.Send(t.Context(), "hi") {
		if err != nil {
			return seqs, err
		}
		seqs = append(seqs, e.Seq)
	}
	return seqs, nil
}

func TestSendResumes(t *testing.T) {
	if seqs, err := collect(t, flaky(t, 5)); err != nil || !slices.Equal(seqs, []int64{1, 2, 3, 4, 5}) {
		t.Errorf("got %v, %v", seqs, err)
	}
}

func TestAStreamWithNoEndIsAnError(t *testing.T) {
	defer func(d time.Duration) { resumeWindow = d }(resumeWindow)
	resumeWindow = 300 * time.Millisecond
	if seqs, err := collect(t, flaky(t, 2)); !errors.Is(err, ErrUnfinished) || len(seqs) != 2 {
		t.Errorf("got %v, %v", seqs, err)
	}
}
