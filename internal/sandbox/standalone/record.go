package standalone

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/seal"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/storage/db"
)

// IDPrefix begins the id of each sandbox and session, and no name.
const IDPrefix = "sbx_"

// A Sandbox is a standalone sandbox, or a chat's as this service sees it.
type Sandbox struct {
	ID         string
	Name       string // unique in its tenant; by default, its id
	Tenant     string
	SnapshotID string // that it was made from
	// CurrentSnapshotID is the last snapshot that was taken of it, or the one that it was rolled back to. It may be empty.
	CurrentSnapshotID string
	CreatedAt         time.Time
	UpdatedAt         time.Time
	Settings
	Session Session // its latest
	Chat    *Chat   // that uses it, if any

	earlier    Totals  // of the sessions before its latest
	kept       bool    // Its last stop kept its files.
	node       int64   // its owner's fence
	ownNetwork Network // its session's, while its chat's is in force
	unopened   string  // its stored settings, if the server's secret cannot open them
}

// Stopped reports whether the sandbox has no running session.
func (b Sandbox) Stopped() bool { return b.Session.Stopped() }

// A Session is one boot of a sandbox. It is stored as JSON, so no name here may change.
type Session struct {
	SandboxID  string        `json:"-"`
	Number     int           `json:"number"`             // from 1
	SnapshotID string        `json:"snapshot_id"`        // that has the files which it began with, or an earlier state of them
	Network    Network       `json:"network"`            // in force
	Resources  Resources     `json:"resources,omitzero"` // in force; zero is no limit
	Asked      Resources     `json:"asked,omitzero"`     // the sandbox's own, as the session began
	StartedAt  time.Time     `json:"started_at"`
	Timeout    time.Duration `json:"timeout"` // from its start; zero, for a chat's, is none
	StoppedAt  time.Time     `json:"stopped_at,omitzero"`
	StopReason StopReason    `json:"stop_reason,omitempty"`
	Usage      *fleet.Usage  `json:"usage,omitempty"` // once it has stopped, if that is known
}

// A StopReason says why a session has ended.
type StopReason string

// The reasons.
const (
	Requested   StopReason = "requested"
	TimedOut    StopReason = "timeout"
	Snapshotted StopReason = "snapshot"
	RolledBack  StopReason = "rollback"
)

// ID returns the session's id.
func (s Session) ID() string { return SessionID(s.SandboxID, s.Number) }

// SessionID returns the id of a sandbox's session.
func SessionID(sandboxID string, number int) string { return sandboxID + "-" + strconv.Itoa(number) }

// Stopped reports whether the session has ended.
func (s Session) Stopped() bool { return !s.StoppedAt.IsZero() }

// Deadline returns when the session times out, or the zero time if it does not.
func (s Session) Deadline() time.Time {
	if s.Timeout == 0 {
		return time.Time{}
	}
	return s.StartedAt.Add(s.Timeout)
}

// stored is what a record has beside its columns.
type stored struct {
	Settings Settings `json:"settings"`
	Session  Session  `json:"session"`
	Earlier  Totals   `json:"earlier,omitzero"`
}

// A vault converts between sandboxes and their records. It seals the settings that have secrets.
type vault struct{ key seal.Key }

func newVault(secret string) vault { return vault{seal.NewKey(secret, "berth sandbox settings")} }

// load decodes a record. A sandbox whose settings cannot be opened can still be read, stopped and deleted.
func (v vault) load(r db.Standalone) Sandbox {
	b := Sandbox{
		ID: r.ID, Name: r.Name, Tenant: r.Tenant, SnapshotID: r.SnapshotID, CurrentSnapshotID: r.CurrentSnapshotID,
		CreatedAt: r.CreatedAt, UpdatedAt: r.UpdatedAt, kept: r.Kept, node: r.Node,
	}
	var rest stored
	text := []byte(r.Settings)
	if r.Settings == "" { // A chat's sandbox has only its columns, and so have those of format 1.
		rest.Settings = Settings{Timeout: r.Timeout, Network: Network{Policy: r.Network}}
	} else if !json.Valid(text) {
		text, _ = v.key.Open(r.Settings, r.ID) // On failure there is no text, and Unmarshal fails.
	}
	if json.Unmarshal(text, &rest) != nil {
		b.unopened = r.Settings
	}
	b.Settings, b.Session, b.earlier = rest.Settings, rest.Session, rest.Earlier
	b.Persistent, b.Tags = r.Persistent, r.Tags
	s := &b.Session
	s.SandboxID, s.Number, s.Network.Policy, s.StartedAt, s.Timeout, s.StoppedAt = r.ID, r.Session, r.Network, r.StartedAt, r.Timeout, r.StoppedAt
	s.SnapshotID = cmp.Or(s.SnapshotID, r.SnapshotID)
	return b
}

// record marks b as changed now, and encodes it.
func (v vault) record(b *Sandbox) db.Standalone {
	b.UpdatedAt = db.Now()
	s := b.Session
	if b.Chat != nil { // The chat's network must end with the chat.
		s.Network = b.ownNetwork
	}
	text, _ := json.Marshal(stored{b.Settings, s, b.earlier}) // These types always encode.
	settings := string(text)
	if b.hasSecrets() || s.Network.hasSecrets() {
		settings = v.key.Seal(text, b.ID)
	}
	return db.Standalone{
		ID: b.ID, Tenant: b.Tenant, Name: b.Name, SnapshotID: b.SnapshotID, CurrentSnapshotID: b.CurrentSnapshotID, Persistent: b.Persistent, Kept: b.kept, HasServices: len(b.Services) > 0,
		Tags: b.Tags, Settings: cmp.Or(b.unopened, settings), CreatedAt: b.CreatedAt, UpdatedAt: b.UpdatedAt,
		Session: s.Number, Network: s.Network.Policy, StartedAt: s.StartedAt, Timeout: s.Timeout, StoppedAt: s.StoppedAt,
	}
}

// checkSecrets fails if the sandbox's settings could not be opened, since its programs must not run without them.
func (b Sandbox) checkSecrets() error {
	if b.unopened == "" {
		return nil
	}
	return fault.Unconfigured.New("secrets_unreadable",
		"The settings of sandbox %q were stored under another BERTH_SECRET than the server has. Give the server its old secret, or make a new sandbox from a snapshot of this one.", b.Name)
}

// CheckSecret returns an error for the first of the tenant's sandboxes whose settings secret cannot open.
func CheckSecret(ctx context.Context, database *db.DB, secret string) error {
	v := newVault(secret)
	for page := (db.Page{Limit: 100}); ; {
		records, next, err := database.Standalones(ctx, db.StandaloneFilter{}, page)
		for _, r := range records {
			err = cmp.Or(err, v.load(r).checkSecrets())
		}
		if page.Cursor = next; err != nil || next == "" {
			return err
		}
	}
}

func (s *Service) save(ctx context.Context, b *Sandbox) error {
	return s.cfg.DB.SaveStandalone(ctx, s.vault.record(b))
}

// find returns the record of the sandbox that ref names, and the number of the session that ref names, or zero.
func (s *Service) find(ctx context.Context, ref string) (r db.Standalone, session int, err error) {
	if !strings.HasPrefix(ref, IDPrefix) {
		r, err = s.cfg.DB.StandaloneNamed(ctx, ref)
		return r, 0, err
	}
	if id, number, ok := strings.Cut(ref, "-"); ok {
		if session, _ = strconv.Atoi(number); session > 0 {
			ref = id
		}
	}
	if r, err = s.cfg.DB.Standalone(ctx, ref); err == nil && session > r.Session {
		err = noSession(SessionID(ref, session))
	}
	return r, session, err
}

// Get returns the sandbox that ref names: by its name, its id, or the id of one of its sessions.
func (s *Service) Get(ctx context.Context, ref string) (Sandbox, error) {
	r, _, err := s.find(ctx, ref)
	if err != nil {
		return Sandbox{}, err
	}
	return s.load(ctx, r)
}

// load decodes a record, and finds the chat that uses the sandbox. Its network is in force there, and its later activity undoes a stop.
func (s *Service) load(ctx context.Context, r db.Standalone) (b Sandbox, err error) {
	if b = s.vault.load(r); r.Settings == "" && !r.Stopped() { // A chat's fork may have limits of its own.
		record, err := s.cfg.DB.Sandbox(ctx, r.ID)
		if err != nil && !fault.NotFound.Is(err) {
			return b, err
		}
		b.Resources, b.Session.Asked = record.Resources, record.Resources
	}
	if b.Chat, err = s.cfg.ChatOf(ctx, b.ID); b.Chat != nil {
		if b.followChat(); b.Stopped() && b.Chat.UpdatedAt.After(b.Session.StoppedAt) {
			b.Session.StoppedAt, b.Session.StopReason, b.Session.Timeout, b.Session.Usage = time.Time{}, "", 0, nil
		}
	}
	if !b.Stopped() { // The operator's limits may have changed since it began.
		b.Session.Resources = s.AtMost(b.Session.Asked)
	}
	return b, err
}

// followChat puts the network of b's chat in force.
func (b *Sandbox) followChat() { b.ownNetwork, b.Session.Network = b.Session.Network, b.Chat.Network }

// List returns a page of the tenant's sandboxes, those of chats included, and the cursor of the next.
func (s *Service) List(ctx context.Context, f db.StandaloneFilter, page db.Page) (_ []Sandbox, next string, _ error) {
	records, next, err := s.cfg.DB.Standalones(ctx, f, page)
	list := make([]Sandbox, len(records))
	for i := 0; i < len(list) && err == nil; i++ {
		list[i], err = s.load(ctx, records[i])
	}
	return list, next, err
}
