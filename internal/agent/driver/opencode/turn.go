package opencode

import (
	"context"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/acp"
	"github.com/berth/berth/internal/base/safejson"
)

// What berth and the plugin say to each other beyond ACP.
const (
	compactCommand = "/compact"
	steerMethod    = "_berth/steer"
	steeredMethod  = "_berth/steered"
	retryMethod    = "_berth/retry"
	keptMethod     = "_berth/kept" // The prompt is in the session's history, whatever becomes of the turn.
)

type turn struct {
	*acp.Turn
	steers []string // their ids; the plugin knows each by its index
	kept   bool
}

func begin(_ context.Context, base *acp.Turn, prompt *driver.Prompt) (acp.Quirks, error) {
	if prompt.Compact {
		prompt.Message, prompt.Context = compactCommand, ""
	}
	t := &turn{Turn: base}
	return acp.Quirks{
		Notification: t.note, Steer: t.steer,
		Denial: func(reason string) any { return driver.Object{"code": -32603, "message": reason} },
		End:    func(result *driver.Result) { result.Remembered = result.Remembered || t.kept && t.Ended() },
	}, nil
}

func (t *turn) steer(s driver.Steer) {
	parts := s.Parts(func(img driver.Image) driver.Object {
		return driver.Object{"type": "file", "mime": img.MediaType, "url": "data:" + img.MediaType + ";base64," + img.Base64}
	})
	t.Send(driver.Message{Version: "2.0", Method: steerMethod, Params: driver.JSON(driver.Object{"index": len(t.steers), "parts": parts})})
	t.steers = append(t.steers, s.ID)
}

func (t *turn) note(m driver.Message) {
	switch m.Method {
	case retryMethod:
		t.Retry()
	case keptMethod:
		t.kept = true
	case steeredMethod:
		var taken struct{ Index uint }
		if safejson.Unmarshal(m.Params, &taken) == nil && taken.Index < uint(len(t.steers)) {
			t.Emit(event.MessageDelivered{ID: t.steers[taken.Index]})
		}
	}
}
