package gemini

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/ident"
	"github.com/berth/berth/internal/base/safejson"
	"github.com/berth/berth/internal/sandbox"
)

// ACP cannot steer, and a cancel costs Gemini CLI the turn's history. So the preloaded script adds the messages in this
// file to the next tools' results.
const steersPath = sandbox.RunDir + "/gemini/steers.json"

// A steer is a message that the script has not yet taken.
type steer struct {
	Key   string          `json:"key"` // unique, as the id need not be
	Parts []driver.Object `json:"parts"`
	id    string
}

func (t *turn) steer(s driver.Steer) {
	parts := s.Parts(func(img driver.Image) driver.Object {
		return driver.Object{"inlineData": driver.Object{"mimeType": img.MediaType, "data": img.Base64}}
	})
	for _, part := range parts {
		delete(part, "type")
	}
	t.steers = append(t.steers, steer{ident.New("steer"), parts, s.ID})
	_ = t.box.WriteFile(t.ctx, steersPath, bytes.NewReader(driver.JSON(t.steers)), 0) // If this fails, the message is not taken.
}

func (t *turn) noteSteered(params json.RawMessage) {
	var taken struct{ Key string }
	_ = safejson.Unmarshal(params, &taken) // An empty key matches none.
	if i := slices.IndexFunc(t.steers, func(s steer) bool { return s.Key == taken.Key }); i >= 0 {
		t.Emit(event.MessageDelivered{ID: t.steers[i].id})
		t.steers = slices.Delete(t.steers, i, i+1)
	}
}

// dropSteers keeps from a later turn the messages that this one has not taken.
func (t *turn) dropSteers(*driver.Result) {
	if len(t.steers) > 0 && t.box.WriteFile(context.WithoutCancel(t.ctx), steersPath, bytes.NewReader([]byte("[]")), 0) != nil {
		t.kill()
	}
}
