package codex

import (
	"cmp"
	"context"
	"slices"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
)

// A thread keeps the last effort that it was given, even when it is resumed. So each turn puts its own in place.
type effortState struct {
	model      string
	current    event.Effort // empty for the model's default
	configured event.Effort // in config.toml
}

// setEffort gives the thread an effort, or with none, what it would have without berth.
func (s *session) setEffort(ctx context.Context, effort event.Effort) error {
	effort, err := s.nearestEffort(ctx, effort)
	if effort = cmp.Or(effort, s.effort.configured); err != nil || effort == s.effort.current {
		return err
	}
	params := driver.Object{"threadId": s.thread, "effort": effort}
	if effort == "" { // Only a mode's settings can unset it.
		mode := driver.Object{"mode": "default", "settings": driver.Object{"model": s.effort.model}}
		params = driver.Object{"threadId": s.thread, "collaborationMode": mode}
	}
	if err := s.Call(ctx, "thread/settings/update", params, nil); err != nil {
		return driver.Refused(name, err)
	}
	s.effort.current = effort
	return nil
}

// nearestEffort lowers an effort to one that the model takes, which Codex would not. Every model takes those up to high.
func (s *session) nearestEffort(ctx context.Context, effort event.Effort) (event.Effort, error) {
	levels := event.Efforts()
	high, wanted := slices.Index(levels, event.HighEffort), slices.Index(levels, effort)
	if wanted <= high {
		return effort, nil
	}
	var models struct {
		Data []struct {
			Model   string
			Efforts []struct{ ReasoningEffort event.Effort } `json:"supportedReasoningEfforts"`
		}
	}
	if err := s.Call(ctx, "model/list", driver.Object{"includeHidden": true}, &models); err != nil {
		return "", driver.Refused(name, err)
	}
	best := high
	for _, m := range models.Data {
		for _, e := range m.Efforts {
			if level := slices.Index(levels, e.ReasoningEffort); m.Model == s.effort.model && level <= wanted {
				best = max(best, level)
			}
		}
	}
	return levels[best], nil
}
