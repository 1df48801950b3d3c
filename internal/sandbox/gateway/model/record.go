package model

import (
	"cmp"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/base/ident"
)

// maxName is the most bytes in a model's name or a request's id.
const maxName = 200

// headStart is how long a request has the CPU to itself, before its call is stored as running.
const headStart = 2 * time.Millisecond

// maxReportInterval is the most of a call's progress that a crash loses.
const maxReportInterval = 15 * time.Second

// A Record describes one call to one provider, with all its tries. Every figure of usage comes from these.
type Record struct {
	ID       string
	API      *API
	Provider string
	Asked    string // the model that the CLI named
	Sent     string // the name by which the provider was asked for it
	// Model is the one that answered, or else the one that last did to that name, or else Sent. For Admit it is then empty.
	Model string

	Status     event.Status       // empty while the call runs
	Code       string             // why it failed
	Finish     event.FinishReason // set if it failed because the provider cut the reply short or refused it
	HTTPStatus int                // of the last try; zero if the provider did not answer
	RequestID  string             // the provider's, of the last try
	Tries      int

	Began time.Time
	// FirstByte is how long it took until the reply began to be passed on, retries included. It is zero if none was.
	FirstByte time.Duration
	Took      time.Duration

	Tokens Tokens
	// Estimated says that the provider did not report all the tokens.
	Estimated bool
}

// A tally is the record of a call that is being made.
type tally struct {
	Record
	reply    *meter   // of the current try, if that may be billed
	whole    bool     // The reply's end has come.
	refused  *refusal // why the call has failed
	finished bool

	latest    atomic.Pointer[progress] // for the goroutine that reports on it
	reporting sync.WaitGroup
	ended     chan struct{}
}

// progress is how far a call has got.
type progress struct {
	Record
	reply meter // without its line
}

func (t *tally) publish() {
	now := &progress{Record: t.Record}
	if t.reply != nil {
		now.reply = *t.reply
		now.reply.line = nil
	}
	t.latest.Store(now)
}

// startRecord begins the record of a call. It must be followed by [call.finishRecord].
func (c *call) startRecord() {
	c.tally.ID, c.tally.Model, c.tally.Began = ident.New("mc"), cmp.Or(c.tally.Model, c.tally.Sent), time.Now()
	if c.free || c.Running == nil {
		return
	}
	c.tally.publish()
	c.tally.ended = make(chan struct{})
	body := c.body
	c.tally.reporting.Go(func() { c.report(body) })
}

// report says how far a call has got, ever less often, until it ends. It runs beside the request, which must not wait for a database.
func (c *call) report(body []byte) {
	for wait := headStart; ; {
		select {
		case <-time.After(wait):
		case <-c.tally.ended:
			return
		}
		now := *c.tally.latest.Load()
		rate, _ := c.client.rates.get(now.Record)
		used, _ := now.reply.total(func() Tokens { return rate.estimate(textSize(body)) })
		r := now.Record
		r.Model, r.Tokens, r.Estimated, r.Took = cmp.Or(asName(now.reply.model), r.Model), r.Tokens.plus(used), true, time.Since(r.Began)
		c.Running(r)
		wait = min(max(r.Took/4, time.Second), maxReportInterval)
	}
}

// startTry counts a try, and forgets the answer to the one before.
func (t *tally) startTry() {
	t.Tries, t.HTTPStatus, t.RequestID = t.Tries+1, 0, ""
	t.publish()
}

func (t *tally) noteAnswer(resp *http.Response) {
	t.HTTPStatus = resp.StatusCode
	t.RequestID = asName(cmp.Or(resp.Header.Get("Request-Id"), resp.Header.Get("X-Request-Id"), resp.Header.Get("Apim-Request-Id")))
}

// charge adds the current try's tokens to the record, once.
func (c *call) charge() {
	t, reply := &c.tally, c.tally.reply
	if t.reply = nil; reply == nil || c.free {
		return
	}
	used, estimated := reply.total(c.estimateInput)
	t.Tokens, t.Estimated = t.Tokens.plus(used), t.Estimated || estimated
	t.Model, t.RequestID = cmp.Or(asName(reply.model), t.Model), cmp.Or(t.RequestID, asName(reply.id))
	if t.whole && c.hasTools {
		c.contextUsed.Store(used.Input + used.Output)
	}
	if t.whole || reply.model != "" || reply.reported.Input > 0 {
		c.client.rates.learn(t.Record, t.Model, textSize(c.body), reply.reported)
	}
}

// finishRecord completes the record and hands it over, once.
func (c *call) finishRecord() {
	t := &c.tally
	if t.finished || c.free {
		return
	}
	t.finished, t.Took = true, time.Since(t.Began)
	c.charge()
	switch {
	case t.refused != nil:
		t.Status, t.Code, t.Finish = event.Failed, t.refused.code, t.refused.finish
	case t.whole:
		t.Status = event.Completed
	default:
		t.Status = event.Cancelled
	}
	if t.ended != nil {
		close(t.ended)
	}
	if t.reporting.Wait(); c.Ended != nil {
		c.Ended(t.Record)
	}
}

// asName makes what a provider has said fit to be stored and shown.
func asName(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return -1
		}
		return r
	}, strings.ToValidUTF8(s[:min(len(s), maxName)], ""))
}
