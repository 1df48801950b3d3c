package acp

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/safejson"
)

// maxFollowUps is how often in one turn an agent that stops at a denial is told to go on.
const maxFollowUps = 20

// A Turn follows a prompt to its end. Its methods are for [Quirks].
type Turn struct {
	Emit func(event.Data)
	// Send queues a message to the agent.
	Send func(message any)

	s       *Session
	ctx     context.Context
	quirks  Quirks
	approve driver.Approver
	request driver.Message

	streaming, message string   // the kind of chunk that the last block takes, and the id of its message
	blocks             []string // of the model call in progress
	calls              map[string]*call
	held               int // bytes, by the calls
	modelCalls         func() int64
	deniedAt           atomic.Pointer[int64] // modelCalls at the latest denial
	compacted          bool
	interrupted, ended bool
	result             driver.Result
	fatal              error // an error that ends the turn early, and so kills the process
}

// commandLike matches what an agent would look up among its own commands. The class is all that JavaScript's trim removes.
var commandLike = regexp.MustCompile(`^[\s\v\p{Z}\x{FEFF}]*[/$]`)

// Turn implements [driver.Session].
func (s *Session) Turn(ctx context.Context, prompt driver.Prompt, emit func(event.Data)) (driver.Result, error) {
	t := &Turn{Emit: emit, Send: s.Send, s: s, ctx: ctx, approve: prompt.Approve, modelCalls: prompt.ModelCalls, calls: make(map[string]*call)}
	if t.modelCalls == nil {
		t.modelCalls = func() int64 { return 0 }
	}
	if s.agent.Quirks != nil {
		var err error
		if t.quirks, err = s.agent.Quirks(ctx, t, &prompt); err != nil {
			return driver.Result{}, err
		}
	}
	resetEffort, err := s.setEffort(ctx, prompt.Effort, emit)
	if err != nil {
		return driver.Result{}, err
	}
	defer resetEffort()
	for _, notice := range s.notices {
		emit(notice)
	}
	s.notices = nil
	s.mcp.BeginTurn()
	err = t.exchange(t.parts(prompt), prompt.Steers)
	for n := 0; err == nil && len(s.untold) > 0 && t.atDenial() && n < maxFollowUps; n++ {
		err = t.exchange([]driver.Object{{"type": "text", "text": s.takeDenials("Go on, in the light of that.")}}, prompt.Steers)
	}
	if t.quirks.End != nil {
		t.quirks.End(&t.result)
	}
	if t.result.Remembered {
		s.uninstructed = t.compacted && s.agent.Instructions != "" && s.can.SessionCapabilities.SystemPrompt == nil
	}
	if err == nil && t.fatal == nil && s.Alive() {
		s.mcp.FindExited(ctx, s.box)
		t.fatal = s.mcp.Report(emit)
	}
	if t.fatal != nil {
		s.Kill() // The next turn starts it anew, with its servers.
	}
	return t.result, cmp.Or(t.fatal, err)
}

// parts returns the prompt as the agent can take it, with what else it is yet to be told.
func (t *Turn) parts(prompt driver.Prompt) []driver.Object {
	s := t.s
	if len(s.untold) > 0 {
		prompt.Context = strings.TrimSpace(s.takeDenials("") + "\n" + prompt.Context)
	}
	if s.uninstructed {
		prompt.Context = strings.TrimSpace("<instructions>\nFollow these from now on, in place of any earlier ones.\n\n" + s.agent.Instructions + "\n</instructions>\n" + prompt.Context)
	}
	if prompt.Context == "" && !prompt.Compact && commandLike.MatchString(prompt.Message) {
		prompt.Context = "<note>The user's message follows.</note>"
	}
	if len(prompt.Images) > 0 && !s.can.PromptCapabilities.Image {
		prompt.Images = nil
		t.Emit(event.Notice{Level: event.Warning, Text: s.agent.Name + " takes no images in a message, so the model was not shown them."})
	}
	return prompt.Parts(func(img driver.Image) driver.Object {
		return driver.Object{"type": "image", "mimeType": img.MediaType, "data": img.Base64}
	})
}

// exchange runs one session/prompt.
func (t *Turn) exchange(parts []driver.Object, steers <-chan driver.Steer) error {
	s := t.s
	if t.quirks.Steer == nil {
		steers = nil
	}
	t.request, t.result.Remembered = s.Request("session/prompt", driver.Object{"sessionId": s.id, "prompt": parts}), false
	return s.Exchange(t.ctx, driver.Exchange{
		Request: t.request,
		Handle:  s.Handler(t.Emit, t.serve, t.handle),
		Interrupt: func() {
			t.interrupted = true
			s.Notify("session/cancel", driver.Object{"sessionId": s.id})
		},
		Steers: steers, Steer: t.quirks.Steer,
	})
}

// Ended reports whether the agent has answered the prompt, if only with an error.
func (t *Turn) Ended() bool { return t.ended }

// clientMethod matches the protocol's own requests to a client.
var clientMethod = regexp.MustCompile(`^(session|fs|terminal|elicitation)/`)

// serve handles the agent's requests. Agents try their extensions on any client, so the refusal of one is worth no notice.
func (t *Turn) serve(m driver.Message) bool {
	if !clientMethod.MatchString(m.Method) {
		t.s.Refuse(m)
		return true
	}
	return m.Method == "session/request_permission" && t.permit(m)
}

func (t *Turn) handle(m driver.Message) (done bool, err error) {
	if t.fatal = cmp.Or(t.fatal, t.s.mcp.Report(t.Emit)); t.fatal != nil {
		return true, t.fatal
	}
	switch {
	case m.Answers(t.request):
		t.ended = true
		return true, t.finish(m)
	case m.Method == "session/update":
		var params struct {
			SessionID string
			Update    Update
		}
		_ = safejson.Unmarshal(m.Params, &params) // Ignore type mismatches: other updates may reuse these field names.
		if cmp.Or(params.SessionID, t.s.id) == t.s.id && (t.quirks.Update == nil || t.quirks.Update(&params.Update)) {
			t.Apply(params.Update)
		}
	case t.quirks.Notification != nil:
		t.quirks.Notification(m)
	}
	return t.fatal != nil, t.fatal
}

func (t *Turn) finish(m driver.Message) error {
	name := t.s.agent.Name
	if t.settle(); t.fatal != nil {
		return t.fatal
	}
	if m.Error != nil {
		return driver.Failed(name, m.Error.Error())
	}
	var r struct{ StopReason string }
	if err := safejson.Unmarshal(m.Result, &r); err != nil {
		return driver.Failed(name, "unreadable result: "+err.Error())
	}
	if t.quirks.Stopped != nil {
		if err := t.quirks.Stopped(r.StopReason); err != nil {
			return err
		}
	}
	atDenial := r.StopReason == "cancelled" && !t.interrupted && len(t.s.untold) > 0
	if r.StopReason != "end_turn" && !atDenial {
		return driver.Failed(name, "the turn stopped early: "+r.StopReason)
	}
	t.result.Remembered = true // The protocol does not say what becomes of any other turn.
	return nil
}
