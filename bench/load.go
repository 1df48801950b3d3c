package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/berth/berth"
)

const (
	loadChats     = 100
	loadStreaming = 10
	loadFollowers = 1000
	loadDeltas    = 500
	chatMemory    = 80 // megabytes to allow for a live Codex chat
)

// load gives each chat a first turn, then its followers, and then a second turn that streams.
func load(ctx context.Context, r *rig) ([]row, error) {
	result := row{work: "100 live Codex chats, 10 streaming at a time, with 1,000 followers"}
	free, err := megabytes("/proc/meminfo", "MemAvailable")
	if err != nil {
		return nil, err
	}
	if free < loadChats*chatMemory {
		result.finding, result.verdict = fmt.Sprintf("they need %d MB, and this machine has %.0f MB free", loadChats*chatMemory, free), notMeasured
		return []row{result}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()

	chats := make([]*berth.Chat, loadChats)
	if failures := inParallel(loadChats, loadStreaming, func(i int) (err error) {
		chats[i], err = codexChat(ctx, r)
		return err
	}); len(failures) > 0 {
		return nil, fmt.Errorf("%d chats did not start: %w", len(failures), failures[0])
	}

	followers := make([]follower, loadFollowers)
	var following sync.WaitGroup
	for i := range followers {
		f := &followers[i]
		if body, err := r.open(ctx, http.MethodGet, "/v1/chats/"+chats[i%loadChats].ID+"/events?after=0&follow=true", nil); err != nil {
			f.err = err
		} else {
			following.Go(func() { f.err = f.follow(body, 2) })
		}
	}
	prompt, want := deltas(loadDeltas)
	began := time.Now()
	failures := inParallel(loadChats, loadStreaming, func(i int) error {
		_, err := timeReply(ctx, r, chats[i], prompt, want)
		return err
	})
	giveUp := time.AfterFunc(30*time.Second, cancel)
	following.Wait()
	giveUp.Stop()
	took := since(began)

	var delivered, lost int64
	for i, chat := range chats {
		now, err := r.Chat(context.WithoutCancel(ctx), chat.ID)
		if err != nil {
			return nil, err
		}
		if !now.Live {
			failures = append(failures, fmt.Errorf("%s is not live", chat.ID))
		}
		for j := i; j < loadFollowers; j += loadChats {
			delivered, lost = delivered+followers[j].seq, lost+now.LastSeq-followers[j].seq
			if followers[j].err != nil {
				failures = append(failures, followers[j].err)
			}
		}
	}
	if len(failures) > 0 {
		fmt.Fprintln(os.Stderr, "bench: the first failure under load:", failures[0])
	}
	peak, err := r.memory("VmHWM")
	result.finding = fmt.Sprintf("%d failures; %d events lost and %d delivered, in %.1f s; the server peaked at %.0f MB", len(failures), lost, delivered, took/1000, peak)
	result.verdict = judge(len(failures) == 0 && lost == 0, "no failure, no lost event")
	return []row{result}, err
}

// A follower reads one stream. Unlike the Go client it does not resume, which would hide a break.
type follower struct {
	seq int64 // It has had every event up to this one, once and in order.
	err error
}

func (f *follower) follow(body io.ReadCloser, lastTurn int) error {
	defer body.Close()
	for dec := json.NewDecoder(body); ; {
		var e struct {
			Seq  int64
			Turn int
			Type string
		}
		if err := dec.Decode(&e); err != nil {
			return errors.Join(fmt.Errorf("a stream broke after event %d", f.seq), err)
		}
		if e.Seq != f.seq+1 {
			return fmt.Errorf("event %d came after %d", e.Seq, f.seq)
		}
		if f.seq++; e.Turn == lastTurn && e.Type == "turn.finished" {
			return nil
		}
	}
}

// inParallel runs n jobs, some at a time, and returns their errors.
func inParallel(n, atOnce int, job func(i int) error) (failures []error) {
	var mu sync.Mutex
	var jobs sync.WaitGroup
	places := make(chan struct{}, atOnce)
	for i := range n {
		places <- struct{}{}
		jobs.Go(func() {
			defer func() { <-places }()
			if err := job(i); err != nil {
				mu.Lock()
				defer mu.Unlock()
				failures = append(failures, err)
			}
		})
	}
	jobs.Wait()
	return failures
}
