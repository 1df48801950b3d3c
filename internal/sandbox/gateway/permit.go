package gateway

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// maxDenials is how many refused hosts one permit is told of.
const maxDenials = 20

// A Grant lets a sandbox call one provider, for the length of a turn.
type Grant struct {
	Provider *Provider // nil for a build, which only wants the notices
	// OwnKey is used in place of the operator's, and Key if there is neither.
	OwnKey, Key string
	// RetryTime is how long a call is tried again, from its first failure that may pass.
	RetryTime time.Duration
	// Admit is asked before each call that costs tokens, and Spent is told of it after. Both may be nil.
	Admit func() error
	Spent func(Tokens)
	// Notice is told of each retry and refused host, and Progress of every sign
	// of life from the provider. Neither is called once the permit is closed.
	Notice   func(text string)
	Progress func()
	// Calls, if set, serves [sandbox.RelayPath] and [sandbox.CallsPath].
	Calls http.Handler
}

// A Permit is a grant in force.
type Permit struct {
	Grant
	link   *Link
	ctx    context.Context
	cancel context.CancelFunc
	held   *semaphore.Weighted // the bytes of its calls
	calls  sync.WaitGroup

	mu      sync.Mutex
	failure error
	cut     int // how many replies in a row have ended early
	denials []denial
}

// Permit puts a grant in force. Without one, every model call is refused.
func (l *Link) Permit(grant Grant) *Permit {
	permit := &Permit{Grant: grant, link: l, held: semaphore.NewWeighted(maxHeld)}
	permit.ctx, permit.cancel = context.WithCancel(context.Background())
	l.mu.Lock()
	defer l.mu.Unlock()
	l.permit = permit
	return permit
}

// enter returns the permit in force, which then waits for calls.Done; or nil.
func (l *Link) enter() *Permit {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.permit != nil {
		l.permit.calls.Add(1)
	}
	return l.permit
}

// serve has h answer a request that must end with the permit.
func (l *Permit) serve(w http.ResponseWriter, r *http.Request, h http.Handler) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	expired := make(chan struct{})
	stop := context.AfterFunc(l.ctx, func() {
		defer close(expired)
		cancel()
		// The sandbox may have stopped reading or writing.
		rc := http.NewResponseController(w)
		_, _ = rc.SetReadDeadline(time.Now()), rc.SetWriteDeadline(time.Now())
	})
	defer func() {
		if !stop() {
			// A read that times out cancels the context of every later request on its connection, so that must go.
			<-expired
			panic(http.ErrAbortHandler)
		}
	}()
	h.ServeHTTP(w, r.WithContext(ctx))
}

// Close ends the permit and the calls made under it.
func (l *Permit) Close() {
	l.link.mu.Lock()
	if l.link.permit == l {
		l.link.permit = nil
	}
	l.link.mu.Unlock()
	l.cancel()
	l.calls.Wait()
}

// Failure returns why the latest call for a reply failed, or nil if it did
// not. CLIs reword or swallow a provider's errors; this is the original.
func (l *Permit) Failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failure
}

// ForgetFailure makes [Permit.Failure] nil, for a turn that begins anew.
func (l *Permit) ForgetFailure() {
	l.setFailure(nil)
	l.countCut(false)
}

// countCut records whether a reply has ended early.
func (l *Permit) countCut(early bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut++; !early {
		l.cut = 0
	}
}

// afterCut returns the failure of the last reply, if that ended early, and whether the CLI may go on even so.
func (l *Permit) afterCut() (mayGoOn bool, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut == 0 || l.failure == nil {
		return true, nil
	}
	return l.cut < l.Provider.maxCut, l.failure
}

func (l *Permit) setFailure(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failure = err
}

// tell gives notice of a denial, once.
func (l *Permit) tell(d denial) {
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
