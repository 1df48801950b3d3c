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

// storedSettings is the form of Settings in the database. Env, Credentials, Services and Tools.MCP can contain secrets, so they are
// stored encrypted, except in old rows that [db.DB.SealChats] has not yet converted.
type storedSettings struct {
	Settings
	Env         json.RawMessage `json:"env,omitempty"`
	Credentials json.RawMessage `json:"credentials,omitempty"`
	Services    json.RawMessage `json:"services,omitempty"`
	Tools       struct {
		tools.Set
		MCP json.RawMessage `json:"mcp,omitempty"`
	} `json:"tools,omitzero"`
}

// undecrypted keeps the ciphertext of the fields that the server's secret cannot decrypt, so that saving the chat does not lose them.
type undecrypted struct{ env, credentials, services, mcp json.RawMessage }

// A vault converts between chats and their database records, and encrypts and decrypts their secrets.
type vault struct{ key seal.Key }

func newVault(secret string) vault { return vault{seal.NewKey(secret, "berth chat settings")} }

// load decodes a record. A chat whose secrets cannot be decrypted can still be read, changed and deleted.
func (v vault) load(record db.Chat) (Chat, error) {
	var stored storedSettings
	err := json.Unmarshal(record.Settings, &stored)
	c := Chat{Chat: record, Settings: stored.Settings}
	c.Settings.Tools = stored.Tools.Set
	if !v.open(stored.Env, record.Tenant+" env", &c.Settings.Env) {
		c.undecrypted.env = stored.Env
	}
	if !v.open(stored.Credentials, record.Tenant+" credentials", &c.Settings.Credentials) {
		c.undecrypted.credentials = stored.Credentials
	}
	if !v.open(stored.Services, record.Tenant+" services", &c.Settings.Services) {
		c.undecrypted.services = stored.Services
	}
	if !v.open(stored.Tools.MCP, record.Tenant+" mcp", &c.Settings.Tools.MCP) {
		c.undecrypted.mcp = stored.Tools.MCP
	}
	return c, err
}

func (v vault) open(field json.RawMessage, label string, value any) bool {
	var sealed string
	if json.Unmarshal(field, &sealed) == nil {
		field, _ = v.key.Open(sealed, label) // On failure field is nil, and Unmarshal fails.
		return json.Unmarshal(field, value) == nil
	}
	return field == nil || json.Unmarshal(field, value) == nil
}

// settings encodes c's settings for the database, with their secrets encrypted.
func (v vault) settings(c Chat) (json.RawMessage, error) {
	stored, kept := storedSettings{Settings: c.Settings}, c.stillUndecrypted()
	stored.Tools.Set = c.Settings.Tools
	stored.Env, stored.Credentials, stored.Services, stored.Tools.MCP, stored.Tools.Set.MCP = kept.env, kept.credentials, kept.services, kept.mcp, nil
	if env := c.Settings.Env; len(env) > 0 {
		stored.Env = v.seal(env, c.Tenant+" env")
	}
	if credentials := c.Settings.Credentials; len(credentials) > 0 {
		stored.Credentials = v.seal(credentials, c.Tenant+" credentials")
	}
	if services := c.Settings.Services; len(services) > 0 {
		stored.Services = v.seal(services, c.Tenant+" services")
	}
	if servers := c.Settings.Tools.MCP; len(servers) > 0 {
		stored.Tools.MCP = v.seal(servers, c.Tenant+" mcp")
	}
	return json.Marshal(stored)
}

func (v vault) seal(value any, label string) json.RawMessage {
	text, _ := json.Marshal(value) // Strings always encode.
	return json.RawMessage(`"` + v.key.Seal(text, label) + `"`)
}

// reseal returns a record's settings with all their secrets encrypted.
func (v vault) reseal(record db.Chat) (json.RawMessage, error) {
	c, err := v.load(record)
	if err != nil {
		return nil, err
	}
	return v.settings(c)
}

// stillUndecrypted returns the undecrypted fields that have not been given a new value since c was read.
func (c Chat) stillUndecrypted() (u undecrypted) {
	if c.Settings.Env == nil {
		u.env = c.undecrypted.env
	}
	if c.Settings.Credentials == nil {
		u.credentials = c.undecrypted.credentials
	}
	if c.Settings.Services == nil {
		u.services = c.undecrypted.services
	}
	if c.Settings.Tools.MCP == nil {
		u.mcp = c.undecrypted.mcp
	}
	return u
}

// checkSecrets fails if the chat's variables, credentials, services or MCP servers could not be decrypted, since its programs must not run without them.
func (c Chat) checkSecrets() error {
	check := func(name string, sealed json.RawMessage) error {
		if sealed == nil {
			return nil
		}
		return fault.Unconfigured.New("secrets_unreadable",
			"The %s of chat %q was stored under another BERTH_SECRET than the server has. Set it again, or give the server its old secret.", name, c.ID)
	}
	u := c.stillUndecrypted()
	return cmp.Or(check("env", u.env), check("credentials", u.credentials), check("services", u.services), check("tools.mcp", u.mcp))
}

// CheckSecret returns an error for the first chat in a database whose settings secret cannot decrypt.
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
