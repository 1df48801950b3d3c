package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/berth/berth"
)

const crowdForks = 20

// busyNeighbour times one tenant's small turns, alone and while another's forks start.
func busyNeighbour(ctx context.Context, r *rig) ([]row, error) {
	key, err := r.NewKey(ctx, berth.KeyOptions{Tenant: "neighbour"})
	if err != nil {
		return nil, err
	}
	project, err1 := projectChat(ctx, r)
	small, err2 := berth.NewClient(r.url, key.Key).NewChat(ctx, berth.ChatOptions{CLI: berth.Codex})
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	turns := func(more func(n int) bool) (samples []float64, _ error) {
		for more(len(samples)) {
			settle()
			t, err := timeTurn(ctx, small, "TEXT", time.Now())
			if err != nil {
				return nil, err
			}
			samples = append(samples, t.finished)
		}
		return samples, nil
	}
	const warmUp = 2
	quiet, err := turns(func(n int) bool { return n < warmUp+20 })
	if err != nil {
		return nil, err
	}
	quiet = quiet[warmUp:]

	var forks sync.WaitGroup
	failures := make(chan error, crowdForks)
	for range crowdForks {
		forks.Go(func() {
			fork, err := project.Fork(ctx, berth.ForkOptions{Turn: new(1)})
			if err == nil {
				err = shell(ctx, fork, "test -s node_modules/next/package.json")
			}
			failures <- err
		})
	}
	busy, err := turns(func(n int) bool { return n == 0 || len(failures) < crowdForks })
	forks.Wait()
	for range crowdForks {
		err = errors.Join(err, <-failures)
	}
	if err != nil {
		return nil, err
	}
	const work = "a neighbour's small turn, while 20 forks of a Next.js project start"
	return []row{
		{work: work, baseline: "on a quiet server", ours: busy, theirs: quiet},
		{work: "the same, at p95", baseline: "its quiet p95", target: 3, ours: []float64{quantile(busy, 0.95)}, theirs: []float64{quantile(quiet, 0.95)}},
	}, nil
}
