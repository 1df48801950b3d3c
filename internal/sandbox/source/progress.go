package source

import (
	"bytes"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
	"unicode"
)

const (
	progressInterval = 250 * time.Millisecond
	maxLine          = 1 << 10
)

// A progress passes on a fetch's lines of text, and notices when the fetch stands still.
type progress struct {
	report   func(text string, final bool)
	reported time.Time
	partial  []byte // the line being written

	stall   *time.Timer
	started atomic.Bool
}

func newProgress(report func(string, bool), stalled func(after time.Duration)) *progress {
	p := &progress{report: report}
	p.stall = time.AfterFunc(firstAnswer, func() {
		if p.started.Load() {
			stalled(stallTimeout)
		} else {
			stalled(firstAnswer)
		}
	})
	return p
}

// moved notes that the server has sent something.
func (p *progress) moved() {
	p.started.Store(true)
	p.stall.Reset(stallTimeout)
}

// stop ends the watch for a stall.
func (p *progress) stop() { p.stall.Stop() }

func (p *progress) say(text string, final bool) {
	text = strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, ""), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
	if p.report != nil && text != "" && (final || time.Since(p.reported) >= progressInterval) {
		p.reported = time.Now()
		p.report(fmt.Sprintf("%.300s", text), final)
	}
}

// Write takes git's messages. It ends a line that the next replaces with a carriage return.
func (p *progress) Write(b []byte) (int, error) {
	p.moved()
	p.partial = append(p.partial, b...)
	for {
		end := bytes.IndexAny(p.partial, "\r\n")
		if end < 0 {
			p.partial = p.partial[:min(len(p.partial), maxLine)]
			return len(b), nil
		}
		line := string(p.partial[:end])
		p.say(line, p.partial[end] == '\n' && !strings.HasPrefix(line, " * [new ")) // There may be thousands of branches and tags.
		p.partial = p.partial[end+1:]
	}
}
