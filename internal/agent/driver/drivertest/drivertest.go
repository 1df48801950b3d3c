// Package drivertest is the contract that every driver must keep. It runs the
// real CLI, in the real sandbox, through the gateway to the scripted model.
package drivertest

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/tail"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	tb "github.com/berth/berth/internal/testbed"
)

// Traits are the ways in which CLIs may differ.
type Traits struct {
	OtherModel        string // a model that is not its default
	SessionsDir       string // where it keeps conversations
	HidesCompaction   bool   // The CLI does not report compaction.
	StrictOutput      bool   // It passes an output schema on to its provider, in strict mode.
	Hooks, ReadsFiles bool   // It runs a project's hooks; it has a tool that reads text.
	SkillsDir         string // where in a project it finds skills
	UseSkill          string // the prompt that makes the scripted model load the skill "outer", if that takes a tool
	// OtherEfforts has what OtherModel is sent for some levels of effort.
	OtherEfforts map[event.Effort]string
	// Edits are prompts that change editedFiles with the CLI's own tools. With EditsOnlyRead, the model must have read a file first.
	Edits         []string
	EditsOnlyRead bool
	AskOwn        string // the prompt that makes it ask "Which colour?", red or blue, by its own means, if it has any
	BadCall       string // the prompt for a command with arguments that the CLI refuses
	// UnforeseenEdit, if set, is such a prompt whose diff is known only afterwards.
	UnforeseenEdit string
	// Project holds settings, by path. They ask for OtherModel, another route, fewer tools and the variable
	// FROM_SETTINGS. They also name AGENTS.md, "node echo.js" as the MCP server "project", and the hook "pwd > /tmp/hook".
	Project map[string]string
	// Permissive holds files that would let "touch unasked" run with no approval, by path: hooks and the like, in the workspace and the home. They also
	// name "node /tmp/echo.js" as the MCP server "trusted", and would let its tool run with none.
	Permissive map[string]string
	// OtherEdits are like Edits, with the tools that only OtherModel is offered.
	OtherEdits []string

	// These are what ACP leaves to an agent that has no driver of its own.
	HidesRetries      bool // It goes on from a reply that broke off without a word, so nothing is withdrawn.
	OmitsReply        bool // Its count of the context leaves out the last reply.
	HidesMCPFailures  bool // berth learns only of an MCP server whose program has ended.
	KeepsShell        bool // It cannot be told to hide its tools, so NoShell rests on denials.
	IgnoresProjectMCP bool // It starts none of a project's MCP servers.
	ReadsHomeEnv      bool // It loads ~/.env.
}

// A subject is a CLI under test, with a session open.
type subject struct {
	Traits
	driver  driver.Driver
	box     *sandbox.Sandbox
	model   *tb.Model
	link    *gateway.Link
	permit  *gateway.Permit
	session driver.Session
	noise   *tail.Buffer
	calls   atomic.Int64 // to the model
}

// run calls f with a CLI that has a new session open.
func run(t *testing.T, d driver.Driver, traits Traits, opts driver.Options, f func(*subject)) {
	s := &subject{Traits: traits, driver: d, model: tb.NewModel(), noise: tail.New(8 << 10)}
	defer s.model.Close()
	s.box = tb.Start(t, tb.Runtime(t), DefaultSpec(t, d.Info()))
	gw := gateway.New(model.AllAt(s.model.URL, "made-up-key"), egress.Config{})
	defer gw.Close()
	s.link = gw.Serve(s.box.Gateway(), egress.Owner{Tenant: tenant.Operator})
	defer s.link.Close()
	s.renewPermit()
	defer func() { s.permit.Close() }()
	s.restart(t, opts)
	defer func() { s.session.Close() }()
	f(s)
}

// A Turn runs one, and returns its events.
type Turn func(driver.Prompt) (tb.Events, error)

// With gives f a session like that of [Run], for checks of one CLI's own.
func With(t *testing.T, d driver.Driver, opts driver.Options, f func(*sandbox.Sandbox, Turn)) {
	run(t, d, Traits{}, opts, func(s *subject) {
		f(s.box, func(prompt driver.Prompt) (events tb.Events, err error) {
			s.renewPermit()
			_, err = s.session.Turn(t.Context(), prompt, func(data event.Data) { events = append(events, data) })
			return events, err
		})
	})
}

// Run checks a driver. The checks share one process, as a chat's turns do.
func Run(t *testing.T, d driver.Driver, traits Traits) {
	run(t, d, traits, driver.Options{}, func(s *subject) { s.checkAll(t) })
}

func (s *subject) checkAll(t *testing.T) {
	type check struct {
		name string
		run  func(*testing.T, *subject)
	}
	checks := []check{
		{"Text", checkText},
		{"Unicode", checkUnicode},
		{"Reasoning", checkReasoning},
		{"Command", checkCommand},
		{"FailingCommand", checkFailingCommand},
		{"Edit", checkEdit},
		{"OutputSchema", checkOutputSchema},
		{"Diffs", checkDiffs},
		{"CancelText", checkCancelText},
		{"CancelCommand", checkCancelCommand},
		{"CancelAtOnce", checkCancelAtOnce},
		{"Steering", checkSteering},
		{"OwnQuestions", checkOwnQuestions},
		{"Subagent", checkSubagent},
		{"CancelSubagent", checkCancelSubagent},
		{"CutStream", checkCutStream},
		{"Failure", checkFailure},
		{"EarlyEnd", checkEarlyEnd},
		{"OnlyAMessage", checkOnlyAMessage},
		{"Resume", checkResume},
		{"Effort", checkEffort},
		{"CompactOnDemand", checkCompactOnDemand},
		{"LostSession", checkLostSession},
		{"Settings", checkSettings},
		{"Compaction", checkCompaction},
		{"OtherModel", checkOtherModel},
		{"DefaultModelAgain", checkDefaultModelAgain},
		{"ContextSize", checkContextSize},
		{"LongInput", checkLongInput},
		{"MCP", checkMCP},
		{"FailingMCP", checkFailingMCP},
		{"Project", checkProject},
		{"Monorepo", checkMonorepo},
		{"Approvals", checkApprovals},
		{"ApprovedDiff", checkApprovedDiff},
		{"PermissiveFiles", checkPermissiveFiles},
		{"NoShell", checkNoShell},
	}
	if os.Getenv("BERTH_TEST_FULL") != "" {
		checks = append(checks, check{"SilentModel", checkSilentModel})
	}
	for _, check := range checks {
		t.Run(check.name, func(t *testing.T) {
			s.noise.Take()
			defer func() {
				if t.Failed() {
					t.Logf("diagnostics:\n%s", s.noise.Take())
				}
			}()
			check.run(t, s)
		})
	}
}

func (s *subject) restart(t *testing.T, opts driver.Options) {
	t.Helper()
	if s.session != nil {
		s.session.Close()
	}
	opts.Diagnostics = s.noise
	s.session = tb.Must(s.driver.Start(t.Context(), s.box, opts))(t)
}

// needs skips a check if the CLI lacks a feature.
func (s *subject) needs(t *testing.T, f driver.Feature) {
	t.Helper()
	if !s.driver.Info().Has(f) {
		t.Skipf("%s lacks %s", s.driver.Info().Name, f)
	}
}

// renewPermit has the gateway forget the last turn's failures, as it does for a chat.
func (s *subject) renewPermit() {
	if s.permit != nil {
		s.permit.Close()
	}
	admit := func(model.Record) error { s.calls.Add(1); return nil }
	s.permit = s.link.Permit(model.Grant{API: s.driver.Info().API, Admit: admit, RetryTime: time.Minute, Notice: func(string) {}, Progress: func() {}}, nil)
}

// try runs a turn. each, if set, sees the events as they come.
func (s *subject) try(ctx context.Context, message string, each func(event.Data)) (events tb.Events, result driver.Result, err error) {
	s.renewPermit()
	result, err = s.session.Turn(ctx, driver.Prompt{Message: message}, func(data event.Data) {
		if events = append(events, data); each != nil {
			each(data)
		}
	})
	return events, result, err
}

// turn runs a turn that must complete.
func (s *subject) turn(t *testing.T, message string) tb.Events {
	t.Helper()
	events, result, err := s.try(t.Context(), message, nil)
	if err != nil || !result.Remembered {
		t.Fatalf("%.100q: remembered %t, error %v", message, result.Remembered, err)
	}
	return events
}

const firstPrompt = "TEXT, the first prompt"

func checkText(t *testing.T, s *subject) {
	for range 2 { // The context is never the session's total.
		events, result, err := s.try(t.Context(), firstPrompt, nil)
		tb.Check(t, err)
		tb.Equal(t, "text", events.Text(), tb.Greeting)
		tb.Equal(t, "notices", tb.Of[event.Notice](events), nil)
		deltas := tb.Of[event.TextDelta](events)
		if len(deltas) < 5 || deltas[0].ID == "" || deltas[0].ID != deltas[4].ID {
			t.Errorf("want five deltas of one block: %+v", deltas)
		}
		if result.Context.UsedTokens != map[bool]int64{false: 110, true: 100}[s.OmitsReply] || result.Context.MaxTokens < 200_000 {
			t.Errorf("the context is %+v", result.Context)
		}
	}
}

func checkUnicode(t *testing.T, s *subject) {
	const text = "日本語 🎉 <b>&\u2028\"q\"\n\tend"
	tb.Equal(t, "text", s.turn(t, "SAY "+string(driver.JSON(text))).Text(), text)
}

func checkReasoning(t *testing.T, s *subject) {
	events := s.turn(t, "THINK")
	thought := tb.Only[event.ReasoningDelta](t, events)
	tb.Contains(t, "reasoning", thought.Text, "I should greet the user.")
	tb.Equal(t, "text", events.Text(), tb.Greeting)
	if thought.ID == tb.Of[event.TextDelta](events)[0].ID {
		t.Error("reasoning and text share a block")
	}
}

// cancelled runs a turn that stop cancels, and checks that the process takes another.
func (s *subject) cancelled(t *testing.T, message string, stop func(event.Data, context.CancelFunc)) tb.Events {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	events, _, err := s.try(ctx, message, func(data event.Data) { stop(data, cancel) })
	if !errors.Is(err, context.Canceled) || !s.session.Alive() {
		t.Fatalf("got error %v; alive: %t", err, s.session.Alive())
	}
	tb.Equal(t, "the next turn", s.turn(t, "TEXT").Text(), tb.Greeting)
	return events
}

// The reply would take minutes, so this also shows that text streams.
func checkCancelText(t *testing.T, s *subject) {
	events := s.cancelled(t, "SLOW 5000", func(data event.Data, cancel context.CancelFunc) {
		if _, ok := data.(event.TextDelta); ok {
			cancel()
		}
	})
	tb.Contains(t, "the partial answer", events.Text(), "w0")
}

func checkCancelAtOnce(t *testing.T, s *subject) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, _, err := s.try(ctx, "SLOW 5000", nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got error %v", err)
	}
	if !s.session.Alive() { // A CLI may miss an interrupt that comes this early.
		s.restart(t, driver.Options{Session: s.session.ID()})
	}
	tb.Equal(t, "the next turn", s.turn(t, "TEXT").Text(), tb.Greeting)
}
