package chat

import (
	"context"
	"slices"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/tools/rules"
	"github.com/berth/berth/internal/base/fault"
)

// answerAndRemember answers a call, and if that answer is the one that holds, keeps it for the same again in this chat.
func (s *Service) answerAndRemember(ctx context.Context, c Chat, id string, a event.Answer) (event.CallAnswered, error) {
	s.remembering.Lock()
	defer s.remembering.Unlock()
	stored, err := s.log.Call(ctx, c.Key, id)
	if err == nil {
		c, err = s.Reload(ctx, c)
	}
	if err != nil {
		return event.CallAnswered{}, err
	}
	if stored.End != nil || stored.Kind != event.Approval {
		return s.answer(ctx, c, id, a)
	}
	remembered, err := rules.Remember(c.Settings.Remembered, covered(c.Settings, stored.CallRequested, a.Approved != nil && *a.Approved)...)
	if err != nil {
		return event.CallAnswered{}, err
	}
	answered, err := s.answer(ctx, c, id, a)
	if err == nil && answered.Remember {
		_, err = s.Update(context.WithoutCancel(ctx), c, func(c *Chat) { c.Settings.Remembered = remembered })
	}
	return answered, err
}

// covered returns what there is to remember of an answer to an approval.
func covered(s Settings, q event.CallRequested, approved bool) (list []rules.Remembered) {
	switch in := readApproval(q.Input); event.ToolKind(q.Name) {
	case event.Command:
		return []rules.Remembered{{Approved: approved, Command: in.Command, Dir: in.dir(s)}}
	case event.MCP:
		return []rules.Remembered{{Approved: approved, Tool: in.Tool}}
	}
	for _, path := range q.Paths {
		list = append(list, rules.Remembered{Approved: approved, Path: path})
	}
	return list
}

// rememberedNow returns a chat's remembered answers, with any that has just let the agent go on.
func (s *Service) rememberedNow(ctx context.Context, chatID string) ([]rules.Remembered, error) {
	s.remembering.RLock()
	defer s.remembering.RUnlock()
	c, err := s.Get(context.WithoutCancel(ctx), chatID)
	return c.Settings.Remembered, err
}

// Forget removes one of a chat's remembered answers. It takes effect at once.
func (s *Service) Forget(ctx context.Context, c Chat, id string) error {
	s.remembering.Lock()
	defer s.remembering.Unlock()
	found := false
	_, err := s.Update(ctx, c, func(c *Chat) {
		found = slices.ContainsFunc(c.Settings.Remembered, func(r rules.Remembered) bool { return r.ID == id })
		c.Settings.Remembered = rules.Forget(c.Settings.Remembered, id)
	})
	if err == nil && !found {
		err = fault.NotFound.New("answer_not_found", "The chat remembers no answer %.200q.", id)
	}
	return err
}
