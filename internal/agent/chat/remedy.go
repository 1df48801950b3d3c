package chat

import (
	"context"
	"errors"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/chat/recap"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/eventlog"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	"github.com/berth/berth/internal/storage/db"
)

// A remedy is a way to continue when the provider rejects a session's history, for example because it contains
// a broken file or exceeds the model's context.
type remedy struct {
	lastGood bool // resume the last completed turn's session, instead of starting a new one
	recap    recap.Options
}

// remedies are tried in this order, each with less of the conversation than the one before.
var remedies = []remedy{
	{lastGood: true},
	{lastGood: true, recap: recap.Options{CompletedOnly: true}},
	newSession: {recap: recap.Options{CompletedOnly: true}},
	{recap: recap.Options{CompletedOnly: true, Room: 8000}},
}

// newSession is the index of the first remedy that starts a new session.
const newSession = 2

// A modelHistory is what the model receives of earlier turns: the CLI's session, then a recap of the rest.
type modelHistory struct {
	remembered int // the last turn that the session contains
	recap      string
}

// ask sends the message to the CLI. If the provider rejects the request before the agent has done anything, and
// earlier turns may be the cause, it retries with each remedy.
func (t *turn) ask(ctx context.Context, permit *gateway.Permit, emit func(event.Data)) (result driver.Result, err error) {
	left, remedied, err := t.firstRemedies(ctx)
	if err != nil {
		return result, err
	}
	current, tried := modelHistory{remembered: t.chat.Remembered}, make(map[modelHistory]bool)
	if remedied = remedied && !t.prompted; remedied {
		current, left, err = t.applyRemedy(ctx, left, tried, "The provider refused the last turn.")
	} else {
		current.recap, err = t.recap(ctx, current.remembered, recap.Options{})
	}
	for err == nil {
		worked := false
		result, err = t.attemptOrStartOver(ctx, permit, current.recap, func(data event.Data) {
			_, isNotice := data.(event.Notice)
			worked = worked || !isNotice
			emit(data)
		})
		rejection, ok := errors.AsType[*model.Error](err)
		if !ok || !rejection.Rejected {
			break
		}
		if worked && (rejection.Overflow || remedied) { // The last good session is too full, or did not help: start afresh next turn.
			return result, errors.Join(err, t.cfg.DB.SetSession(context.WithoutCancel(ctx), t.chat.Key, "", 0))
		}
		if worked || rejection.Finish == event.ContentFilter { // Do not resend content that a filter has flagged.
			break
		}
		if len(tried) == 0 && current.recap == "" && t.parentCompleted(ctx) { // The provider accepted this history before, so the new message is the cause.
			if tried[current] = true; !rejection.Overflow {
				break
			}
		}
		if current, left, err = t.applyRemedy(ctx, left, tried, rejection.Error()); errors.Is(err, errNoRemedy) {
			return result, rejection
		}
	}
	return result, err
}

var errNoRemedy = errors.New("every remedy has been tried")

// applyRemedy applies the first remedy in left that gives an untried history, and returns the remedies after it.
func (t *turn) applyRemedy(ctx context.Context, left []remedy, tried map[modelHistory]bool, why string) (_ modelHistory, rest []remedy, _ error) {
	for i, r := range left {
		var from db.Turn
		var err error
		if r.lastGood {
			if from, err = t.lastGood(ctx); err != nil {
				return modelHistory{}, nil, err
			}
		}
		next := modelHistory{remembered: from.Remembered}
		if next.recap, err = t.recap(ctx, next.remembered, r.recap); err != nil {
			return modelHistory{}, nil, err
		}
		if tried[next] {
			continue
		}
		tried[next] = true
		t.lease.SetResident(nil)
		if from.Number == 0 {
			t.notice(event.Warning, "%s %s goes on in a new session, from a transcript of the conversation. The files stay as they are.", why, t.chat.CLI)
		} else if err := t.restoreSession(ctx, from); err != nil {
			slog.Warn("cannot restore a session", "chat", t.chat.ID, "turn", from.Number, "error", err)
			continue
		} else {
			t.notice(event.Warning, "%s %s goes on from its session as of turn %d, and a transcript of the rest. The files stay as they are.", why, t.chat.CLI, from.Number)
		}
		t.chat.Session, t.chat.Remembered = from.Session, from.Remembered
		return next, left[i+1:], t.cfg.DB.SetSession(context.WithoutCancel(ctx), t.chat.Key, from.Session, from.Remembered)
	}
	return modelHistory{}, nil, errNoRemedy
}

// wasRefused reports whether the provider rejected a turn in a way that it may repeat for the same session.
func wasRefused(finished event.TurnFinished) bool {
	return finished.Error != nil && finished.Error.Code == model.CodeRefused && finished.FinishReason != event.Length
}

// firstRemedies returns the remedies that the turn may use, without those that the preceding turns tried in
// vain. atOnce means that the first attempt should already use one.
func (t *turn) firstRemedies(ctx context.Context) (_ []remedy, atOnce bool, _ error) {
	failures, err := t.failures(ctx, newSession+1)
	refusals := slices.IndexFunc(append(failures, event.TurnFinished{}), func(f event.TurnFinished) bool { return !wasRefused(f) })
	switch {
	case len(failures) == 0 || err != nil:
		return remedies, false, err
	case refusals == 0: // Some providers reject a bad history with a 500 or a 403.
		code := failures[0].Error.Code
		return remedies, len(failures) > 1 && failures[1].Error.Code == code && (code == model.CodeUnavailable || code == model.CodeAuth), nil
	case t.chat.Session == "":
		return remedies[newSession+min(refusals-1, 1):], true, nil
	case failures[0].FinishReason == event.ContentFilter:
		return remedies[refusals-1:], true, nil
	}
	return remedies, true, nil
}

// failures returns the turn.finished events of the consecutive failed turns before this one, newest first.
func (t *turn) failures(ctx context.Context, most int) (list []event.TurnFinished, _ error) {
	for number := t.record.Parent; number > 0 && len(list) < most; {
		turn, err := t.Turn(ctx, t.chat, number)
		if err != nil || turn.Status != string(event.Failed) {
			return list, err
		}
		for e, err := range eventlog.Decode(t.log.FollowTurn(ctx, turn, 0)) {
			if err != nil {
				return nil, err
			}
			if finished, ok := e.Data.(event.TurnFinished); ok {
				list = append(list, finished)
			}
		}
		number = turn.Parent
	}
	return list, nil
}

// parentCompleted reports whether the turn before this one, if there is one, is known to have completed.
func (t *turn) parentCompleted(ctx context.Context) bool {
	if t.record.Parent == 0 {
		return true
	}
	parent, _ := t.Turn(ctx, t.chat, t.record.Parent)
	return parent.Status == string(event.Completed)
}

// lastGood returns the latest turn of the conversation that completed, or the zero turn.
func (t *turn) lastGood(ctx context.Context) (db.Turn, error) {
	for number := t.record.Parent; number > 0; {
		turn, err := t.Turn(ctx, t.chat, number)
		if err != nil || turn.Status == string(event.Completed) {
			return turn, err
		}
		number = turn.Parent
	}
	return db.Turn{}, nil
}

// sessionID matches an id that is safe in a shell command. The CLI chooses the id, so it is not trusted.
var sessionID = regexp.MustCompile(`^[\w-]+$`)

// sessionPatterns returns the glob patterns of a session's files. They are safe in a shell command.
func (t *turn) sessionPatterns(id string) ([]string, error) {
	if !sessionID.MatchString(id) {
		return nil, errors.New("the session's id is not a plain name")
	}
	patterns := t.driver.Info().SessionFiles(id)
	if len(patterns) == 0 {
		return nil, errors.New("the CLI's session_files are not configured")
	}
	return patterns, nil
}

func (t *turn) removeSession(ctx context.Context, patterns []string) error {
	_, err := t.lease.Run(ctx, sandbox.Command{Args: []string{"/bin/sh", "-c", "rm -f " + strings.Join(patterns, " ")}})
	return err
}

// restoreSession copies the CLI's session files, and no others, from a turn's checkpoint into the sandbox.
func (t *turn) restoreSession(ctx context.Context, from db.Turn) error {
	patterns, err := t.sessionPatterns(from.Session)
	if err != nil {
		return err
	}
	files, err := t.Handle(t.chat).Files(ctx, from.Number)
	if err != nil {
		return err
	}
	if err := t.removeSession(ctx, patterns); err != nil {
		return err
	}
	for _, pattern := range patterns {
		found, err := files.Glob(pattern)
		if err != nil {
			return err
		}
		for path, file := range found {
			content, err := file.Open()
			if err != nil {
				return err
			}
			if err := errors.Join(t.lease.WriteFile(ctx, path, content, file.Info().Mode.Perm()), content.Close()); err != nil {
				return err
			}
		}
	}
	return nil
}
