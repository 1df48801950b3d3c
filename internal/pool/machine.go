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
	// headStart is the time that a turn has the machine to itself, to get to its first text.
	headStart = 3 * time.Second
	// calmGlances is how many in a row must find nothing in the way. A chat's first message often follows it at once.
	calmGlances = 3
)

// awaitLull waits until starting a CLI would slow no turn: none runs, or they are well under way and a core is idle.
func (p *Pool) awaitLull(ctx context.Context) {
	for calm := 0; calm < calmGlances; calm++ {
		select {
		case <-time.After(glance):
		case <-ctx.Done():
			return
		}
		if running, began := p.cfg.LastTurn(); running && (time.Since(began) < headStart || !coreIsIdle()) {
			calm = -1
		}
	}
}

func coreIsIdle() bool {
	var load float64
	var runnable int // this thread included
	text, _ := os.ReadFile("/proc/loadavg")
	_, err := fmt.Sscanf(string(text), "%f %f %f %d/", &load, &load, &load, &runnable)
	return err != nil || runnable <= runtime.NumCPU()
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
