package pool

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/tail"
)

const (
	glance = 50 * time.Millisecond
	// headStart is the time that a turn takes, at most, to get to its first text.
	headStart = 3 * time.Second
	// calmGlances is how many in a row must find nothing in the way. A chat's first message often follows it at once.
	calmGlances = 3
	maxWait     = 10 * time.Second
)

// awaitLull waits until starting a CLI would slow no turn: none runs, or a core is idle, or two
// while a turn has its head start. A machine that is never so calm still gets a spare now and then.
func (p *Pool) awaitLull(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	for calm := 0; calm < calmGlances; calm++ {
		select {
		case <-time.After(glance):
		case <-ctx.Done():
			return
		}
		running, began := p.cfg.LastTurn()
		if idle := idleCores(); running && (idle < 1 || idle < 2 && time.Since(began) < headStart) {
			calm = -1
		}
	}
}

func idleCores() int {
	var load float64
	runnable := 1 // this thread included
	text, _ := os.ReadFile("/proc/loadavg")
	_, _ = fmt.Sscanf(string(text), "%f %f %f %d/", &load, &load, &load, &runnable)
	return runtime.NumCPU() - runnable + 1
}

// memoryOf returns what a sandbox's processes hold for themselves. Programs' own pages are shared, and not counted.
func memoryOf(ctx context.Context, box *sandbox.Sandbox) (bytes int64, _ error) {
	out := tail.New(64 << 10)
	const script = `for f in /proc/[0-9]*/statm; do read -r _ resident shared _ < "$f" && echo $((resident - shared)); done`
	_, err := box.Run(ctx, sandbox.Command{Args: []string{"/bin/sh", "-c", script}, Stdout: out})
	for field := range strings.FieldsSeq(out.Take()) {
		pages, _ := strconv.ParseUint(field, 10, 32)
		bytes += int64(pages) * int64(os.Getpagesize())
	}
	return bytes, err
}
