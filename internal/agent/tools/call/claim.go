package call

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/internal/base/fault"
)

// Limits of claims. docs/tools.md states them.
const (
	// Grace is how long a name must go unclaimed before a client that did not send the message gets it. It covers a reload.
	Grace = 3 * time.Second
	// MaxNames is how many names a turn's claims may have in all.
	MaxNames = 1000
)

// Claims decide which client runs a turn's calls of each name. They only advise: any client may still answer.
// They are safe for concurrent use.
type Claims struct {
	messageID string

	mu      sync.Mutex
	holders map[string]*Claim // by name; the last claim to have it, which may have ended
	closed  bool
}

// A Claim is a client's hold on some names.
type Claim struct {
	Names  []string
	client string
	ctx    context.Context
	end    context.CancelFunc
}

// Done is closed once the claim has ended.
func (c *Claim) Done() <-chan struct{} { return c.ctx.Done() }

func (c *Claim) held() bool { return c != nil && c.ctx.Err() == nil }

// NewClaims returns the claims of the turn that a message has started. Its id may be empty.
func NewClaims(messageID string) *Claims {
	return &Claims{messageID: messageID, holders: make(map[string]*Claim)}
}

// Claim gives a client those of names that no other holds, with all that it holds already, until ctx or the turn ends.
// messageID is that of the last message that the client sent. Unless it sent the turn's, or is the first to ask when
// nobody is known to have, it waits for [Grace] before it gets a name that it has not had.
func (c *Claims) Claim(ctx context.Context, client, messageID string, names []string) (*Claim, error) {
	free, wait := c.free(client, messageID, names)
	if wait {
		select {
		case <-time.After(Grace):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return c.grant(ctx, client, free)
}

// free returns the names that nobody holds, each with its last claim, if any.
func (c *Claims) free(client, messageID string, names []string) (free map[string]*Claim, wait bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	first := c.messageID == "" && len(c.holders) == 0 || c.messageID != "" && c.messageID == messageID
	free = make(map[string]*Claim)
	for _, name := range names {
		if last := c.holders[name]; !last.held() {
			free[name] = last
			wait = wait || !first && (last == nil || last.client != client)
		}
	}
	return free, wait && !c.closed
}

// grant gives a client those of the free names that nobody has claimed since, even for a moment.
func (c *Claims) grant(ctx context.Context, client string, free map[string]*Claim) (*Claim, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(free, func(name string, last *Claim) bool { return c.holders[name] != last })
	total := len(c.holders)
	for _, last := range free {
		if last == nil {
			total++
		}
	}
	switch {
	case c.closed:
		return nil, ErrClosed
	case total > MaxNames:
		return nil, fault.BadRequest("A turn's claims may have %d names in all.", MaxNames)
	}
	claim := &Claim{client: client, Names: []string{}}
	claim.ctx, claim.end = context.WithCancel(ctx)
	for name, last := range c.holders {
		if last.client == client && last.held() {
			c.holders[name] = claim
			defer last.end()
		}
	}
	for name := range free {
		c.holders[name] = claim
	}
	for _, name := range slices.Sorted(maps.Keys(c.holders)) {
		if c.holders[name] == claim {
			claim.Names = append(claim.Names, name)
		}
	}
	if len(claim.Names) == 0 {
		claim.end()
	}
	return claim, nil
}

// Close ends every claim, and refuses new ones.
func (c *Claims) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, claim := range c.holders {
		claim.end()
	}
}
