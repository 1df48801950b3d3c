package main

import (
	"context"
	"fmt"
	"time"
)

// A trial takes one sample of each side.
type trial func() (ours, theirs float64, err error)

func (r *row) sample(rounds int, t trial) error {
	for range rounds {
		ours, theirs, err := t()
		if err != nil {
			return fmt.Errorf("%s: %w", r.work, err)
		}
		r.ours, r.theirs = append(r.ours, ours), append(r.theirs, theirs)
	}
	return nil
}

// A side takes one sample.
type side func() (float64, error)

// alternate is interleave after a round that only warms the caches.
func (r *row) alternate(rounds int, ours, theirs side) error {
	if err := (&row{work: r.work, baseline: r.baseline}).interleave(1, ours, theirs); err != nil {
		return err
	}
	return r.interleave(rounds, ours, theirs)
}

// interleave samples two sides, which take turns to go first. A nil side is left out.
func (r *row) interleave(rounds int, ours, theirs side) error {
	sides, samples := []side{ours, theirs}, []*[]float64{&r.ours, &r.theirs}
	for round := range rounds {
		for _, i := range []int{round % 2, 1 - round%2} {
			if sides[i] == nil {
				continue
			}
			took, err := sides[i]()
			if err != nil {
				return fmt.Errorf("%s: %w", []string{r.work, r.baseline}[i], err)
			}
			*samples[i] = append(*samples[i], took)
		}
	}
	return nil
}

// settle lets what the last sample left running come to an end. Both sides call it.
func settle() { time.Sleep(200 * time.Millisecond) }

// await polls until a condition holds.
func await(ctx context.Context, what string, holds func() (bool, error)) error {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if ok, err := holds(); ok || err != nil {
			return err
		}
	}
	return fmt.Errorf("gave up waiting until %s", what)
}

func timed(f func() error) (float64, error) {
	began := time.Now()
	err := f()
	return since(began), err
}

// since returns the milliseconds since start.
func since(start time.Time) float64 { return float64(time.Since(start)) / float64(time.Millisecond) }
