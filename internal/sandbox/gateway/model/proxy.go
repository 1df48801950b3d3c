package model

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// A Grant lets a sandbox call one provider and its fallbacks, for the length of a turn.
type Grant struct {
	API *API // nil for a build, which only wants the notices
	// Provider names one with that API. By default it is the API's own.
	Provider string
	Caller
	// RetryTime is how long a call is retried, from its first temporary failure, at the last provider that can take it.
	RetryTime time.Duration
	// These see each call that costs tokens, and may be nil. Admit can refuse it, by its provider and model. Running is told of it
	// from time to time, with estimates. Ended follows that, and returns before the CLI can go on.
	Admit          func(Record) error
	Running, Ended func(Record)
	// Notice is called for each retry, fallback and refused host, and Progress for any activity from the provider. Neither is called once the permit is closed.
	Notice   func(text string)
	Progress func()
}

// A Proxy serves the calls that are made under one grant.
type Proxy struct {
	Grant
	client      *Client
	route       []*upstream
	maySearch   func() bool
	denied      func(reason string)
	memory      *semaphore.Weighted // the bytes of its calls
	needs       sync.Map            // its keys are of the type [need]
	offersTools atomic.Bool         // see [call.isAside]
	contextUsed atomic.Int64

	mu       sync.Mutex
	failure  error
	failedAt map[*upstream]time.Time // when each last passed a call on
	cut      int                     // how many replies in a row have ended early
}

// NewProxy returns a grant's proxy. maySearch says whether the provider may search the web; denied is called for requests outside the allowlist.
func (c *Client) NewProxy(grant Grant, maySearch func() bool, denied func(reason string)) *Proxy {
	return &Proxy{
		Grant: grant, client: c, route: c.route(grant), maySearch: maySearch, denied: denied,
		memory: semaphore.NewWeighted(maxMemory), failedAt: make(map[*upstream]time.Time),
	}
}

// Failure returns why the latest call for a reply failed, or nil if it did
// not. CLIs reword or swallow a provider's errors; this is the original.
func (p *Proxy) Failure() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failure
}

// ContextUsed returns the tokens of the agent's latest whole call of Chat Completions, with its reply, or zero. Not every agent reports them.
func (p *Proxy) ContextUsed() int64 { return p.contextUsed.Load() }

// ForgetFailure clears [Proxy.Failure], for a turn that starts over.
func (p *Proxy) ForgetFailure() {
	p.setFailure(nil)
	p.countCut(false)
}

// countCut records whether a reply has ended early.
func (p *Proxy) countCut(early bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cut++; !early {
		p.cut = 0
	}
}

// afterCut returns the failure of the last reply if it ended early, and whether the CLI may still continue.
func (p *Proxy) afterCut() (mayGoOn bool, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cut == 0 || p.failure == nil {
		return true, nil
	}
	return p.cut < p.API.maxCut, p.failure
}

func (p *Proxy) setFailure(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failure = err
}
