package gateway

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/internal/sandbox/gateway/model"
)

// maxDenials is how many refused hosts are reported under one permit.
const maxDenials = 20

// A Permit is an active [model.Grant].
type Permit struct {
	*model.Proxy
	link   *Link
	calls  http.Handler
	ctx    context.Context
	cancel context.CancelFunc
	active sync.WaitGroup // its requests

	mu      sync.Mutex
	denials []string
}

// Permit activates a grant. Without one, every model call is refused. calls, if not nil, serves the paths of berth's own tools, such as [sandbox.CallsPath].
func (l *Link) Permit(grant model.Grant, calls http.Handler) *Permit {
	permit := &Permit{link: l, calls: calls}
	permit.Proxy = l.models.NewProxy(grant, func() bool { return l.Web().Search }, permit.denied)
	permit.ctx, permit.cancel = context.WithCancel(context.Background())
	l.mu.Lock()
	defer l.mu.Unlock()
	l.permit = permit
	return permit
}

// enter returns the active permit, or nil. The caller must call active.Done on it.
func (l *Link) enter() *Permit {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.permit != nil {
		l.permit.active.Add(1)
	}
	return l.permit
}

// serve passes a request to h, and aborts it if the permit is closed.
func (p *Permit) serve(w http.ResponseWriter, r *http.Request, h http.Handler) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	expired := make(chan struct{})
	stop := context.AfterFunc(p.ctx, func() {
		defer close(expired)
		cancel()
		// The sandbox may have stopped reading or writing.
		rc := http.NewResponseController(w)
		_, _ = rc.SetReadDeadline(time.Now()), rc.SetWriteDeadline(time.Now())
	})
	defer func() {
		if !stop() {
			// A read that times out cancels the context of every later request on its connection, so close the connection.
			<-expired
			panic(http.ErrAbortHandler)
		}
	}()
	h.ServeHTTP(w, r.WithContext(ctx))
}

// Close ends the permit and the calls made under it.
func (p *Permit) Close() {
	p.link.mu.Lock()
	if p.link.permit == p {
		p.link.permit = nil
	}
	p.link.mu.Unlock()
	p.cancel()
	p.active.Wait()
}

// denied reports a denial as a notice, once for each distinct text.
func (p *Permit) denied(d string) {
	p.mu.Lock()
	isNew := len(p.denials) < maxDenials && !slices.Contains(p.denials, d)
	if isNew {
		p.denials = append(p.denials, d)
	}
	p.mu.Unlock()
	if isNew {
		p.Notice(d)
	}
}

// denied reports a denial to the running turn or build, if any.
func (l *Link) denied(reason string) {
	if permit := l.enter(); permit != nil {
		permit.denied(reason)
		permit.active.Done()
	}
}

func (l *Link) serveModel(w http.ResponseWriter, r *http.Request) {
	permit := l.enter()
	if permit != nil {
		defer permit.active.Done()
	}
	if permit == nil || permit.API == nil {
		model.Refuse(w, http.StatusForbidden, "berth: the model can be called only while a turn runs")
		return
	}
	permit.serve(w, r, permit.Proxy)
}

// serveCall passes a request to the turn that is running.
func (l *Link) serveCall(w http.ResponseWriter, r *http.Request) {
	permit := l.enter()
	if permit != nil {
		defer permit.active.Done()
	}
	if permit == nil || permit.calls == nil {
		http.Error(w, "berth: the client can be called only while a turn runs.", http.StatusConflict)
		return
	}
	permit.serve(w, r, permit.calls)
}
