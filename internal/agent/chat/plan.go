package chat

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tail"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/fleet"
)

// In plan mode the CLI runs in a mirror of the chat's sandbox. Nothing comes back from there but the CLI's session.

const (
	planNote = "<note>This message is in plan mode, and later ones are not unless they say so. Read what you need, and answer with a plan " +
		"that the user can approve. Do not carry it out: the workspace is read-only, and whatever you write elsewhere is thrown away.</note>"

	keepTimeout = time.Minute // for copying a session out of a mirror
)

var errPlanning = fault.BadRequest("This turn is in plan mode, so nothing can be changed. Describe the change in your plan.")

func (m Message) plans() bool { return m.Mode == event.PlanMode }

func (m Message) checkMode() error {
	if !slices.Contains([]event.Mode{"", event.DefaultMode, event.PlanMode}, m.Mode) {
		return fault.BadRequest(`mode must be "default" or "plan", not %.40q.`, m.Mode)
	}
	return nil
}

// withoutEdits returns an approver that denies each edit, which could only fail, and leaves the rest to approve.
func withoutEdits(approve driver.Approver) driver.Approver {
	return func(tool event.ToolStarted, decide func(denial string)) {
		if tool.Kind == event.Edit {
			decide(errPlanning.Error())
		} else {
			approve(tool, decide)
		}
	}
}

// updatePlan is the tool for the to-do list, on a CLI that has none of its own.
func (t *turn) updatePlan(input json.RawMessage) (string, error) {
	var plan event.PlanUpdated
	if err := json.Unmarshal(input, &plan); err != nil {
		return "", fault.BadRequest("The input cannot be read: %v", err)
	}
	t.events.Emit(plan)
	return "The to-do list is updated.", nil
}

// agentsSandbox returns where the agent's commands run in this turn.
func (t *turn) agentsSandbox(ctx context.Context) (*sandbox.Sandbox, error) {
	if !t.message.plans() {
		return t.lease.Sandbox, nil
	}
	if _, err := t.openSession(ctx); err != nil {
		return nil, err
	}
	return t.cli.Load().mirror.Sandbox, nil
}

// needsNewMirror reports whether a message has files that the running CLI may not see, since they came after its mirror.
func (t *turn) needsNewMirror(s *steer) bool { return t.message.plans() && len(s.paths) > 0 }

// leaveMirror follows each prompt. If the CLI ran in a mirror, it copies the session to the chat's sandbox, and
// adds what went wrong to the prompt's outcome.
func (t *turn) leaveMirror(ctx context.Context, result driver.Result, err error) (driver.Result, error) {
	mirror := t.cli.Load().mirror
	if mirror == nil {
		return result, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), keepTimeout)
	defer cancel()
	if len(t.driver.Info().SessionFiles(t.chat.Session)) == 0 { // A configured CLI need not say where they are.
		result.Remembered = false
	} else if failure := t.keepSession(ctx, mirror); failure != nil {
		slog.Warn("cannot keep the session of a turn in plan mode", "chat", t.chat.ID, "error", failure)
		result.Remembered = false // so the next turn gets a transcript
	}
	if breach := mirror.Breach(); breach != nil {
		err = breach
	}
	return result, err
}

// closeMirror ends the CLI of a turn in plan mode, and all that it has left running.
func (t *turn) closeMirror() {
	if t.message.plans() {
		t.lease.SetResident(nil)
	}
}

// keepSession replaces the session's files in the chat's sandbox by those in the mirror.
func (t *turn) keepSession(ctx context.Context, mirror *fleet.Mirror) error {
	patterns, err := t.sessionPatterns(t.chat.Session)
	if err != nil {
		return err
	}
	listing := tail.New(64 << 10)
	if _, err := mirror.Run(ctx, sandbox.Command{Args: []string{"/bin/sh", "-c", "ls -d " + strings.Join(patterns, " ")}, Dir: "/", Stdout: listing}); err != nil {
		return err
	}
	// The agent could have replaced ls. What is outside the home is a cache, which must be made again.
	names := slices.DeleteFunc(strings.Split(listing.Take(), "\n"), func(name string) bool {
		return name != path.Clean(name) || !strings.HasPrefix(name, sandbox.Home+"/") ||
			!slices.ContainsFunc(patterns, func(pattern string) bool { matches, _ := path.Match(pattern, name); return matches })
	})
	if len(names) == 0 {
		return fmt.Errorf("the session %s has no files", t.chat.Session)
	}
	if err := t.removeSession(ctx, patterns); err != nil {
		return err
	}
	for _, name := range names {
		if err := mirror.CopyFile(ctx, name, t.lease.Sandbox); err != nil {
			return err
		}
	}
	return nil
}
