package model

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/berth/berth/internal/base/fault"
)

const (
	// briefRetryTime is how long a provider is retried by default, if another can take the call.
	briefRetryTime = 5 * time.Second
	// answerTimeout is how long a provider may by default leave a request for a stream unanswered, if another can take it.
	answerTimeout = 2 * time.Minute
	// restTime is how long a provider that has failed comes last, for the calls under one grant. Other grants try it afresh,
	// since the failure may be due to one tenant's key, model or prompt.
	restTime = time.Minute
)

// route returns the provider of a grant, then its fallbacks, and then theirs. It has each once, and none that the caller cannot use.
func (c *Client) route(grant Grant) []*upstream {
	if grant.API == nil {
		return nil
	}
	route := []*upstream{c.upstreams[cmp.Or(grant.Provider, grant.API.ID)]}
	for i := 0; i < len(route); i++ {
		for _, name := range route[i].Fallbacks {
			if u := c.upstreams[name]; !slices.Contains(route, u) && u.Serves(grant.Tenant) && grant.CheckKey(u.Provider) == nil {
				route = append(route, u)
			}
		}
	}
	return route
}

// order returns the route, with the providers that have failed of late at its end.
func (p *Proxy) order() []*upstream {
	p.mu.Lock()
	defer p.mu.Unlock()
	var ready, resting []*upstream
	for _, u := range p.route {
		if time.Since(p.failedAt[u]) < restTime {
			resting = append(resting, u)
		} else {
			ready = append(ready, u)
		}
	}
	return append(ready, resting...)
}

func (p *Proxy) rest(u *upstream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failedAt[u] = time.Now()
}

// forward gives a request to each provider in turn, until one has answered w or a failure is final.
func (p *Proxy) forward(ctx context.Context, w http.ResponseWriter, q *request) {
	order := p.order()
	if q.auxiliary {
		order = order[:1]
	}
	for i, u := range order {
		c := p.newCall(q, u)
		c.last = i == len(order)-1
		if !c.admit(w) || i == 0 && !c.mayGoOn(w) {
			return
		}
		refused := c.run(ctx, w)
		if refused == nil {
			return
		}
		if c.last || !c.passesOn(refused) {
			c.refuse(w, refused)
			return
		}
		p.rest(u)
		p.Notice(fmt.Sprintf("%s Falling back from %q to %q.", refused.err(u.Provider), u.Name, order[i+1].Name))
	}
}

// excuse makes an outage of a fallback's refusal to read a request, which was written for the chat's own provider. Otherwise the
// chat would blame its history.
func (c *call) excuse(r *refusal) {
	if c.to != c.route[0] && r.code == CodeRefused && r.finish == "" && !oversized.MatchString(r.body) {
		r.code = CodeUnavailable
	}
}

// passesOn reports whether the next provider is to take a call that has failed for good. The chat's own provider passes on
// only an overload, an outage or a rate limit. A fallback with a wrong key or model must not stand in the way of the others.
func (c *call) passesOn(refused *refusal) bool {
	if refused.code == CodeUnavailable || refused.code == codeRateLimited {
		return true
	}
	return c.to != c.route[0] && refused.code != CodeRefused
}

// retryTime returns how long the call is retried, from its first temporary failure.
func (c *call) retryTime() time.Duration {
	if c.last {
		return cmp.Or(c.to.RetryTime, c.RetryTime)
	}
	return cmp.Or(c.to.RetryTime, min(briefRetryTime, c.RetryTime))
}

// limitWait calls cancel if the provider leaves a try unanswered for too long. Calling late ends the wait, and returns the refusal if it has.
func (c *call) limitWait(cancel func()) (late func() *refusal) {
	if c.last || !c.wantsStream() { // Any other reply begins only when it is complete.
		return func() *refusal { return nil }
	}
	limit := cmp.Or(c.to.AnswerTimeout, answerTimeout)
	timer := time.AfterFunc(limit, cancel)
	return func() *refusal {
		if timer.Stop() {
			return nil
		}
		c.tally.reply = nil // It has shown no sign of work.
		c.Progress()
		return &refusal{code: CodeUnavailable, what: "has not answered", message: "nothing came in " + limit.String()}
	}
}

// admit asks the grant whether the call may be made. If not, it answers w.
func (c *call) admit(w http.ResponseWriter) bool {
	if c.Admit == nil || c.free {
		return true
	}
	err := c.Admit(c.tally.Record)
	if err == nil {
		return true
	}
	if !c.auxiliary {
		c.setFailure(err)
	}
	Refuse(w, c.API.finalStatus, "berth: this chat may not call the model ("+cmp.Or(fault.Code(err), "internal")+")")
	return false
}

// mayGoOn reports whether the CLI may make a call after the replies that have ended early, if any. If not, it answers w.
func (c *call) mayGoOn(w http.ResponseWriter) bool {
	switch mayGoOn, cut := c.afterCut(); {
	case c.auxiliary || cut == nil:
	case mayGoOn:
		c.Notice(cut.Error() + " The agent goes on.")
	default:
		Refuse(w, c.API.finalStatus, "berth: the model's replies keep ending early")
		return false
	}
	return true
}
