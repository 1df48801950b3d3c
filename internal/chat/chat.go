package chat

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/berth/berth/internal/driver"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/ident"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tenant"
)

// A Chat is one conversation, as it was when it was read.
type Chat struct {
	store.Chat
	Settings Settings
	unopened unopened
}

// Params describe a new chat. Every field is optional.
type Params struct {
	ID         string
	CLI        string // a wish; see [roster.Roster.Choose]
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
	c := Chat{Settings: p.Settings, Chat: store.Chat{Tenant: tenant.Of(ctx), ID: p.ID, SandboxID: p.SandboxID, RequestedCLI: s.clis.Known(p.CLI), Metadata: p.Metadata, CreatedAt: store.Now()}}
	if c.Chat.Settings, err = s.vault.settings(c); err != nil {
		return Chat{}, err
	}
	if p.SandboxID == "" {
		err = s.createFrom(ctx, &c, cmp.Or(p.SnapshotID, s.cfg.DefaultSnapshot))
	} else {
		err = s.createIn(ctx, &c)
	}
	if err != nil {
		return Chat{}, err
	}
	s.Warm(c)
	return s.Get(context.WithoutCancel(ctx), p.ID)
}

// createFrom stores c with a new sandbox.
func (s *Service) createFrom(ctx context.Context, c *Chat, snapshotID string) error {
	snap, err := s.cfg.Snapshots.FindCurrent(ctx, snapshotID)
	if err == nil {
		err = s.chooseCLI(ctx, c, snap)
	}
	if err == nil {
		c.SnapshotID = snap.ID
		c.SandboxID, err = s.newSandbox(ctx, *c, snap)
	}
	if err != nil {
		return err
	}
	if err := s.cfg.DB.CreateChat(ctx, &c.Chat, store.Snapshot{}); err != nil {
		return errors.Join(err, s.cfg.Fleet.Discard(context.WithoutCancel(ctx), c.SandboxID))
	}
	return nil
}

// createIn stores c, which starts from its sandbox's files as they are now.
func (s *Service) createIn(ctx context.Context, c *Chat) error {
	if err := s.cfg.DB.CheckSandbox(ctx, c.SandboxID); err != nil {
		return err
	}
	return s.cfg.Fleet.Checkpoint(ctx, c.SandboxID, func(origin store.Snapshot, err error) error {
		if err == nil {
			err = s.chooseCLI(ctx, c, origin)
		}
		if err != nil {
			return err
		}
		return s.cfg.DB.CreateChat(ctx, &c.Chat, origin)
	})
}

func (s *Service) chooseCLI(ctx context.Context, c *Chat, snap store.Snapshot) error {
	files, err := s.cfg.Snapshots.Files(snap)
	if err == nil {
		c.CLI, err = s.clis.Choose(ctx, files, c.RequestedCLI)
	}
	return err
}

// Get returns one of the tenant's chats by its id.
func (s *Service) Get(ctx context.Context, id string) (Chat, error) {
	record, err := s.cfg.DB.Chat(ctx, id)
	if err != nil {
		return Chat{}, err
	}
	return s.vault.load(record)
}

// OfSandbox returns the newest chat that has a sandbox, or nil.
func (s *Service) OfSandbox(ctx context.Context, sandboxID string) (*Chat, error) {
	record, err := s.cfg.DB.NewestChatOf(ctx, sandboxID)
	if record == nil {
		return nil, err
	}
	c, err := s.vault.load(*record)
	return &c, err
}

// Reload returns the present state of c, and not of a later chat with its id.
func (s *Service) Reload(ctx context.Context, c Chat) (Chat, error) {
	now, err := s.Get(ctx, c.ID)
	if err == nil && now.Key != c.Key {
		err = fault.NotFound.New("chat_not_found", "Chat %q has been deleted.", c.ID)
	}
	return now, err
}

// List returns a page of chats, newest first.
func (s *Service) List(ctx context.Context, filter store.ChatFilter) ([]Chat, error) {
	if n := len(filter.Metadata); n > maxMetadata {
		return nil, fault.BadRequest("The filter has %d metadata keys, and the limit is %d.", n, maxMetadata)
	}
	records, err := s.cfg.DB.Chats(ctx, filter)
	chats := make([]Chat, len(records))
	for i := 0; i < len(records) && err == nil; i++ {
		chats[i], err = s.vault.load(records[i])
	}
	return chats, err
}

// Delete cancels a chat's turn and deletes the chat. Its sandbox goes too,
// unless another chat has it.
func (s *Service) Delete(ctx context.Context, c Chat) error {
	for deleted := false; !deleted; { // A new turn can slip in at any point.
		err := s.Cancel(ctx, c)
		if err == nil {
			c, err = s.Reload(ctx, c)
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
	release, err := s.cfg.Node.Hold(ctx, c.SandboxID)
	if err != nil {
		return false, err
	}
	defer release()
	if deleted, err := s.cfg.DB.DeleteChat(ctx, c); !deleted {
		return false, err
	}
	s.log.Drop(c.Key)
	s.stopWarm(c.SandboxID)
	return true, s.cfg.Fleet.Discard(context.WithoutCancel(ctx), c.SandboxID)
}

// Update stores what change does to a chat's settings and metadata. It holds from the next turn.
func (s *Service) Update(ctx context.Context, c Chat, change func(*Chat)) (_ Chat, err error) {
	s.updating.Lock()
	defer s.updating.Unlock()
	if c, err = s.Reload(ctx, c); err != nil {
		return c, err
	}
	next, err := s.Changed(c, change)
	if err != nil || bytes.Equal(next.Chat.Settings, c.Chat.Settings) && maps.Equal(next.Metadata, c.Metadata) {
		return c, err
	}
	if err := s.cfg.DB.UpdateChat(ctx, next.Chat); err != nil {
		return c, err
	}
	if startKey(next, relay.Pair{}) != startKey(c, relay.Pair{}) {
		s.stopWarm(c.SandboxID)
	}
	return s.Reload(ctx, c)
}

// Changed returns a copy of c as change, which may be nil, would leave it. It stores nothing.
func (s *Service) Changed(c Chat, change func(*Chat)) (Chat, error) {
	if change == nil {
		return c, nil
	}
	next, err := s.vault.load(c.Chat)
	if err != nil {
		return c, err
	}
	next.Metadata = maps.Clone(c.Metadata)
	change(&next)
	if bytes.Equal(driver.JSON(next.Settings), driver.JSON(c.Settings)) && maps.Equal(next.Metadata, c.Metadata) && c.checkSecrets() == nil {
		return c, nil
	}
	next.Chat.Settings, err = s.vault.settings(next)
	return next, cmp.Or(err, s.CheckSettings(next.Settings), checkMetadata(next.Metadata))
}
