package checkpoint

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// maxHelpers leaves a small turn's save one of the blobs' four connections, beside a restore's own.
const maxHelpers = 2

// helpers lends restores the cores that they would leave idle. All restores share them, so many at once take hardly
// more of the machine than they would alone.
type helpers struct{ busy atomic.Int32 }

func (h *helpers) take() bool {
	busy := h.busy.Load()
	return int(busy) < min(runtime.GOMAXPROCS(0)-1, maxHelpers) && h.busy.CompareAndSwap(busy, busy+1)
}

// each calls do for 0 to n-1, in any order and perhaps at the same time. It begins no call after an error, and
// returns the first once all have ended. do may call each.
func (h *helpers) each(n int, do func(int) error) error {
	var (
		next    atomic.Int64
		failure atomic.Pointer[error]
		helping sync.WaitGroup
		helped  atomic.Bool
		work    func()
	)
	work = func() {
		for i := int(next.Add(1) - 1); i < n && failure.Load() == nil; i = int(next.Add(1) - 1) {
			if i+1 < n && h.take() {
				helped.Store(true)
				helping.Go(func() {
					defer h.busy.Add(-1)
					work()
				})
			}
			if err := do(i); err != nil {
				failure.CompareAndSwap(nil, &err)
			}
		}
	}
	if work(); helped.Load() {
		h.busy.Add(-1) // While it waits, its core is free for a helper of its helpers.
		helping.Wait()
		h.busy.Add(1)
	}
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}
