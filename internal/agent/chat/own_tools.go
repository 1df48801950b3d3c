package chat

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/berth/berth/internal/agent/tools"
	"github.com/berth/berth/internal/base/tenant"
)

// ownTools serves berth's own tools, for as long as the turn runs. c is the chat as the turn began.
func (t *turn) ownTools(c Chat) http.Handler {
	return c.Settings.toolSet().OwnHandler(t.driver.Info(), func(ctx context.Context, name string, input json.RawMessage) (text string, err error) {
		ctx = tenant.With(ctx, c.Tenant)
		switch name {
		case tools.AddService, tools.RestartService, tools.ServiceLog:
			text, err = t.useServiceTool(ctx, c, name, input)
		case tools.AskUser:
			text, err = t.askUser(ctx, input)
		case tools.UpdatePlan:
			text, err = t.updatePlan(input)
		case tools.SubmitResult:
			text, err = t.submitResult(input)
		case tools.ReadSkill:
			text, err = t.readSkill(ctx, c, input)
		}
		if err != nil {
			return "", errors.New(describe(err).Message)
		}
		return text, nil
	})
}
