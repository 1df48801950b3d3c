package chat

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"

	"github.com/berth/berth/internal/eventlog"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/ident"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/store"
)

// A Chat is one conversation, as it was when it was read.
type Chat struct {
	store.Chat
	Settings Settings
}

func load(record store.Chat) (Chat, error) {
	c := Chat{Chat: record}
	return c, json.Unmarshal(record.Settings, &c.Settings)
}

// Params describe a new chat. Every field is optional.
type Params struct {
	ID         string
	CLI        string // a wish; see chooseCLI
	SnapshotID string
	SandboxID  string // to adopt with its files, in place of a new one from SnapshotID
	Settings   Settings
	Metadata   map[string]string
}

// Create makes a chat.
func (s *Service) Create(ctx context.Context, p Params) (_ Chat, err error) {
	p.ID = cmp.Or(p.ID, ident.New("chat"))
	if err := cmp.Or(CheckID(p.ID), s.CheckSettings(p.Settings), checkMetadata(p.Metadata)); err != nil {
		return Chat{}, err
	}
	adopted := p.SandboxID != ""
	if !adopted {
		if p.SandboxID, err = s.cfg.Fleet.Create(ctx, cmp.Or(p.SnapshotID, s.cfg.DefaultSnapshot)); err != nil {
			return Chat{}, err
		}
		defer func() {
			if err != nil {
				err = errors.Join(err, s.cfg.Fleet.Discard(context.WithoutCancel(ctx), p.SandboxID))
			}
		}()
	}
	box, err := s.cfg.DB.Sandbox(ctx, p.SandboxID)
	if err != nil {
		return Chat{}, err
	}
	var origin store.Snapshot
	if adopted { // The chat starts from the files as they are now.
		if origin, err = s.cfg.Fleet.Checkpoint(ctx, box.ID); err != nil {
			return Chat{}, err
		}
	}
	metadata, err := s.readMetadata(ctx, box.ID)
	if err != nil {
		return Chat{}, err
	}
	record := store.Chat{ID: p.ID, SandboxID: box.ID, SnapshotID: box.SnapshotID, RequestedCLI: s.KnownCLI(p.CLI), Metadata: p.Metadata, CreatedAt: store.Now()}
	record.CLI = s.chooseCLI(metadata, record.RequestedCLI)
	if record.Settings, err = json.Marshal(p.Settings); err != nil {
		return Chat{}, err
	}
	if err := s.cfg.DB.CreateChat(ctx, &record, origin); err != nil {
		return Chat{}, err
	}
	return s.Get(context.WithoutCancel(ctx), p.ID)
}

// Get returns a chat by its id.
func (s *Service) Get(ctx context.Context, id string) (Chat, error) {
	record, err := s.cfg.DB.Chat(ctx, id)
	if err != nil {
		return Chat{}, err
	}
	return load(record)
}

// ErrNoChat means that no chat has a sandbox.
var ErrNoChat = errors.New("no chat has the sandbox")

// OfSandbox returns the newest chat that has a sandbox.
func (s *Service) OfSandbox(ctx context.Context, sandboxID string) (Chat, error) {
	records, err := s.cfg.DB.ChatsOfSandbox(ctx, sandboxID)
	if len(records) == 0 {
		return Chat{}, cmp.Or(err, ErrNoChat)
	}
	return load(records[0])
}

// reload returns the present state of c, and not of a later chat with its id.
func (s *Service) reload(ctx context.Context, c Chat) (Chat, error) {
	now, err := s.Get(ctx, c.ID)
	if err == nil && now.Key != c.Key {
		err = fault.NotFound.New("chat_not_found", "Chat %q has been deleted.", c.ID)
	}
	return now, err
}

// List returns a page of chats, newest first.
func (s *Service) List(ctx context.Context, filter store.ChatFilter) ([]Chat, error) {
	records, err := s.cfg.DB.Chats(ctx, filter)
	chats := make([]Chat, len(records))
	for i := 0; i < len(records) && err == nil; i++ {
		chats[i], err = load(records[i])
	}
	return chats, err
}

// Delete cancels a chat's turn and deletes the chat. Its sandbox goes too,
// unless another chat has it.
func (s *Service) Delete(ctx context.Context, c Chat) error {
	for deleted := false; !deleted; { // A new turn can slip in at any point.
		err := s.Cancel(ctx, c)
		if err == nil {
			c, err = s.reload(ctx, c)
		}
		if err == nil {
			deleted, err = s.deleteUnchanged(ctx, c.Chat)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// DeleteUnused deletes a chat, unless something has happened to it since it was read.
func (s *Service) DeleteUnused(ctx context.Context, c Chat) error {
	_, err := s.deleteUnchanged(ctx, c.Chat)
	return err
}

func (s *Service) deleteUnchanged(ctx context.Context, c store.Chat) (bool, error) {
	if deleted, err := s.cfg.DB.DeleteChat(ctx, c); !deleted {
		return false, err
	}
	s.log.Drop(c.Key)
	return true, s.cfg.Fleet.Discard(context.WithoutCancel(ctx), c.SandboxID)
}

// Update stores what change does to a chat's settings and metadata. It holds from the next turn.
func (s *Service) Update(ctx context.Context, c Chat, change func(*Chat)) (_ Chat, err error) {
	s.updating.Lock()
	defer s.updating.Unlock()
	if c, err = s.reload(ctx, c); err != nil {
		return c, err
	}
	old := store.Chat{Settings: c.Chat.Settings, Metadata: maps.Clone(c.Metadata)}
	change(&c)
	if c.Chat.Settings, err = json.Marshal(c.Settings); bytes.Equal(c.Chat.Settings, old.Settings) && maps.Equal(c.Metadata, old.Metadata) {
		return c, err
	}
	if err = cmp.Or(err, s.CheckSettings(c.Settings), checkMetadata(c.Metadata)); err == nil {
		err = s.cfg.DB.UpdateChat(ctx, c.Chat)
	}
	if err != nil {
		return c, err
	}
	return s.reload(ctx, c)
}

// IsLive reports whether a chat's sandbox has processes.
func (s *Service) IsLive(c Chat) bool { return s.cfg.Fleet.IsLive(c.SandboxID) }

// Sandbox returns a chat's sandbox, live until release is called.
func (s *Service) Sandbox(ctx context.Context, c Chat) (box *sandbox.Sandbox, release func(), err error) {
	if s.cfg.ExpireAfter > 0 {
		if err := s.cfg.DB.Touch(ctx, c.Key); err != nil {
			return nil, nil, err
		}
	}
	live, release, err := s.cfg.Fleet.Acquire(ctx, c.SandboxID)
	if err != nil {
		return nil, nil, err
	}
	live.Touched.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.claims[c.SandboxID] == nil { // A running turn keeps the policy that it began with.
		live.Link.SetAccess(c.Settings.access())
	}
	return live.Sandbox, release, nil
}

// Env returns the variables for a process of a chat.
func (s *Service) Env(c Chat) map[string]string {
	return s.cfg.Gateway.Env(c.Settings.Network, c.Settings.Env)
}

// Log returns the events of all chats.
func (s *Service) Log() *eventlog.Log { return s.log }
