package chat

import (
	"testing"
	"testing/synctest"
	"time"

	tb "github.com/berth/berth/internal/testbed"
)

func TestStallTimer(t *testing.T) {
	for name, c := range map[string]struct{ activeUntil, toolUntil, want time.Duration }{
		"no activity":            {0, 0, time.Minute},
		"activity":               {5 * time.Minute, 0, 6 * time.Minute},
		"a tool that ends":       {0, 150 * time.Second, 3 * time.Minute},
		"a tool that never does": {0, 24 * time.Hour, time.Hour + time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, fired := time.Now(), make(chan time.Duration, 1)
			timer := newStallTimer(time.Minute, time.Hour, func() bool { return time.Since(start) < c.toolUntil }, func() { fired <- time.Since(start) })
			defer timer.stop()
			for time.Since(start) < c.activeUntil {
				time.Sleep(50 * time.Second)
				timer.reset()
			}
			tb.Equal(t, name, <-fired, c.want)
		})
	}
}
