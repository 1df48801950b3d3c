// Command bench measures berth beside baselines, interleaved in one run, with
// the real CLIs and the scripted model. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"time"
)

// A row compares some work of berth's with a baseline.
type row struct {
	work, baseline string
	target         float64 // the highest ratio that meets it; zero for none
	ours, theirs   []float64
	unit           string
}

// A suite measures rows that share their set-up.
type suite struct {
	name string
	run  func(context.Context, *rig) ([]row, error)
}

var suites = []suite{
	{"first-text", firstText},
	{"builds", builds},
	{"long-chat", longChat},
	{"many-files", manyFiles},
	{"parked-chats", parkedChats},
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	binary := flag.String("berth", "bin/berth", "the binary to measure")
	rounds := flag.Int("rounds", 15, "samples for each figure")
	only := flag.String("only", "", "run only the suites that match this expression")
	flag.Parse()
	chosen, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	fmt.Printf("%d cores, %d rounds. Median (p95).\n\n", runtime.NumCPU(), *rounds)
	fmt.Println("| Work | berth | Baseline | | Ratio | Target |\n|---|---|---|---|---|---|")
	for _, s := range suites {
		if !chosen.MatchString(s.name) {
			continue
		}
		r, err := newRig(ctx, *binary, *rounds)
		if err != nil {
			return err
		}
		rows, err := s.run(ctx, r)
		if err := errors.Join(err, r.close()); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		for _, row := range rows {
			fmt.Println(row)
		}
	}
	return nil
}

func (r row) String() string {
	ratio, verdict := quantile(r.ours, 0.5)/quantile(r.theirs, 0.5), ""
	if r.target > 0 {
		verdict = fmt.Sprintf("≤ %g: %s", r.target, map[bool]string{true: "met", false: "MISSED"}[ratio <= r.target])
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %.2f | %s |", r.work, r.figure(r.ours), r.baseline, r.figure(r.theirs), ratio, verdict)
}

func (r row) figure(samples []float64) string {
	unit := r.unit
	if unit == "" {
		unit = "ms"
	}
	if len(samples) == 1 {
		return fmt.Sprintf("%.1f %s", samples[0], unit)
	}
	return fmt.Sprintf("%.1f (%.1f) %s", quantile(samples, 0.5), quantile(samples, 0.95), unit)
}

func quantile(samples []float64, q float64) float64 {
	return slices.Sorted(slices.Values(samples))[int(q*float64(len(samples)-1)+0.5)]
}

// since returns the milliseconds since start.
func since(start time.Time) float64 { return float64(time.Since(start)) / float64(time.Millisecond) }
