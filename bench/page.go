package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
)

// pageSnapshot times the page library in Chromium. The script prints its samples, in milliseconds.
func pageSnapshot(ctx context.Context, r *rig) ([]row, error) {
	cmd := exec.CommandContext(ctx, "node", "sdk/scripts/bench.js", fmt.Sprint(r.rounds))
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, err
	}
	var samples struct{ Native, Widgets, Upstream []float64 }
	err = json.Unmarshal(out, &samples)
	return []row{
		{work: "snapshot of 1,000 native fields", baseline: "Giselle's library", ours: samples.Native, theirs: samples.Upstream},
		{work: "the same", baseline: "the limit", target: 1, ours: samples.Native, theirs: []float64{100}},
		{work: "snapshot of 1,000 fields, half of them widgets", baseline: "the limit", target: 1, ours: samples.Widgets, theirs: []float64{100}},
	}, err
}
