package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/berth/berth/internal/agent/tools"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/seal"
	"github.com/berth/berth/internal/storage/db"
)

// storedSettings is the form of Settings in the database. The two fields that hold apps' keys are
// sealed text there, or their values in a row that [db.DB.SealChats] has yet to see.
type storedSettings struct {
	Settings
	Env   json.RawMessage `json:"env,omitempty"`
	Tools struct {
		tools.Set
		MCP json.RawMessage `json:"mcp,omitempty"`
	} `json:"tools,omitzero"`
}

// unopened has the sealed fields that the server's secret does not open. Each is kept until it is set again.
type unopened struct{ env, mcp json.RawMessage }

// A vault turns chats into their records and back.
type vault struct{ key seal.Key }

func newVault(secret string) vault { return vault{seal.NewKey(secret, "berth chat settings")} }

// load returns the chat that a record holds. One whose secrets do not open can still be read, changed and deleted.
func (v vault) load(record db.Chat) (Chat, error) {
	var stored storedSettings
	err := json.Unmarshal(record.Settings, &stored)
	c := Chat{Chat: record, Settings: stored.Settings}
	c.Settings.Tools = stored.Tools.Set
	if !v.open(stored.Env, record.Tenant+" env", &c.Settings.Env) {
		c.unopened.env = stored.Env
	}
	if !v.open(stored.Tools.MCP, record.Tenant+" mcp", &c.Settings.Tools.MCP) {
		c.unopened.mcp = stored.Tools.MCP
	}
	return c, err
}

func (v vault) open(field json.RawMessage, place string, value any) bool {
	var sealed string
	if json.Unmarshal(field, &sealed) == nil {
		field, _ = v.key.Open(sealed, place) // What does not open is no JSON.
		return json.Unmarshal(field, value) == nil
	}
	return field == nil || json.Unmarshal(field, value) == nil
}

// settings returns those of c as they are stored.
func (v vault) settings(c Chat) (json.RawMessage, error) {
	stored, kept := storedSettings{Settings: c.Settings}, c.stillUnopened()
	stored.Tools.Set = c.Settings.Tools
	stored.Env, stored.Tools.MCP, stored.Tools.Set.MCP = kept.env, kept.mcp, nil
	if env := c.Settings.Env; len(env) > 0 {
		stored.Env = v.seal(env, c.Tenant+" env")
	}
	if servers := c.Settings.Tools.MCP; len(servers) > 0 {
		stored.Tools.MCP = v.seal(servers, c.Tenant+" mcp")
	}
	return json.Marshal(stored)
}

func (v vault) seal(value any, place string) json.RawMessage {
	text, _ := json.Marshal(value) // Both fields hold only text.
	return json.RawMessage(`"` + v.key.Seal(text, place) + `"`)
}

// reseal returns a record's settings with all their secrets sealed.
func (v vault) reseal(record db.Chat) (json.RawMessage, error) {
	c, err := v.load(record)
	if err != nil {
		return nil, err
	}
	return v.settings(c)
}

// stillUnopened leaves out the fields that have been set since c was read.
func (c Chat) stillUnopened() (u unopened) {
	if c.Settings.Env == nil {
		u.env = c.unopened.env
	}
	if c.Settings.Tools.MCP == nil {
		u.mcp = c.unopened.mcp
	}
	return u
}

// checkSecrets refuses to run anything for a chat that would lack its variables or its MCP servers.
func (c Chat) checkSecrets() error {
	check := func(name string, sealed json.RawMessage) error {
		if sealed == nil {
			return nil
		}
		return fault.Unconfigured.New("secrets_unreadable",
			"The %s of chat %q was stored under another BERTH_SECRET than the server has. Set it again, or give the server its old secret.", name, c.ID)
	}
	u := c.stillUnopened()
	return cmp.Or(check("env", u.env), check("tools.mcp", u.mcp))
}

// CheckSecret reports the first chat in a database whose settings do not open under a secret.
func CheckSecret(ctx context.Context, database *db.DB, secret string) error {
	v, always := newVault(secret), time.Now().AddDate(100, 0, 0)
	for after := ""; ; {
		page, err := database.StaleChats(ctx, always, after)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, record := range page {
			c, err := v.load(record)
			if err = cmp.Or(err, c.checkSecrets()); err != nil {
				return err
			}
			after = record.Key
		}
	}
}
