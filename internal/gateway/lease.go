package gateway

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"
)

// maxDenials is how many refused hosts one lease is told of.
const maxDenials = 20

// A Grant lets a sandbox call one provider, for the length of a turn.
type Grant struct {
	Provider *Provider // nil for a build, which only wants the notices
	// OwnKey is used in place of the operator's, and Key if there is neither.
	OwnKey, Key string
	// Admit is asked before each call that costs tokens, and Spent is told of it after. Both may be nil.
	Admit func() error
	Spent func(Tokens)
	// Notice is told of each retry and refused host, and Progress of every sign
	// of life from the provider. Neither is called once the lease is closed.
	Notice   func(text string)
	Progress func()
	// Calls, if set, serves [RelayPath] and [CallsPath].
	Calls http.Handler
}

// A Lease is a grant in force.
type Lease struct {
	Grant
	link   *Link
	ctx    context.Context
	cancel context.CancelFunc
	slots  chan struct{}
	calls  sync.WaitGroup

	mu      sync.Mutex
	failure error
	denials []denial
}

// Lease puts a grant in force. Without one, every model call is refused.
func (l *Link) Lease(grant Grant) *Lease {
	lease := &Lease{Grant: grant, link: l, slots: make(chan struct{}, maxCalls)}
	lease.ctx, lease.cancel = context.WithCancel(context.Background())
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lease = lease
	return lease
}

// enter returns the lease in force, which then waits for calls.Done; or nil.
func (l *Link) enter() *Lease {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lease != nil {
		l.lease.calls.Add(1)
	}
	return l.lease
}

// bound returns the context of a request that must end with the lease.
func (l *Lease) bound(w http.ResponseWriter, r *http.Request) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(r.Context())
	stop := context.AfterFunc(l.ctx, func() {
		cancel()
		// The sandbox may have stopped reading or writing.
		rc := http.NewResponseController(w)
		_, _ = rc.SetReadDeadline(time.Now()), rc.SetWriteDeadline(time.Now())
	})
	return ctx, func() {
		stop()
		cancel()
	}
}

// Close ends the lease and the calls made under it.
func (l *Lease) Close() {
	l.link.mu.Lock()
	if l.link.lease == l {
		l.link.lease = nil
	}
	l.link.mu.Unlock()
	l.cancel()
	l.calls.Wait()
}

// Failure returns why the latest call for a reply failed, or nil if it did
// not. CLIs reword or swallow a provider's errors; this is the original.
func (l *Lease) Failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failure
}

func (l *Lease) setFailure(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failure = err
}

// tell gives notice of a denial, once.
func (l *Lease) tell(d denial) {
	l.mu.Lock()
	news := len(l.denials) < maxDenials && !slices.Contains(l.denials, d)
	if news {
		l.denials = append(l.denials, d)
	}
	l.mu.Unlock()
	if news {
		l.Notice(string(d))
	}
}
