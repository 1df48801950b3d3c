package berth

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// ErrBlankSnapshot is the error of an [Agent] that was given no snapshot id.
var ErrBlankSnapshot = errors.New(`the agent's snapshot id is blank: use "default" for the server's default snapshot`)

// An Agent is a CLI and a snapshot, with steps that are waiting to be built
// into it. It is safe for concurrent use.
type Agent struct {
	client *Client
	cli    CLI

	mu         sync.Mutex
	snapshotID string
	network    Network
	tools      Tools
	log        func(BuildEvent)
	steps      []Step
	built      int          // how many steps have left the queue
	building   *sharedBuild // of the queue's first steps
}

// A sharedBuild runs for as long as a caller of Prepare waits for it.
type sharedBuild struct {
	waiters int // guarded by Agent.mu
	cancel  context.CancelFunc
	done    chan struct{}
	err     error
}

// NewAgent returns a clean agent. An empty cli leaves the choice to the
// snapshot and the server. A blank snapshotID makes every use fail with [ErrBlankSnapshot].
func (c *Client) NewAgent(cli CLI, snapshotID string) *Agent {
	return &Agent{client: c, cli: cli, snapshotID: strings.TrimSpace(snapshotID)}
}

// CLI returns the agent's CLI.
func (a *Agent) CLI() CLI { return a.cli }

// SnapshotID returns the agent's snapshot, which lacks any steps that are waiting.
func (a *Agent) SnapshotID() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.snapshotID
}

// Dirty reports whether steps are waiting for [Agent.Prepare].
func (a *Agent) Dirty() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.steps) > 0
}

// AddFiles queues one step that writes the files, if there are any.
func (a *Agent) AddFiles(files ...File) *Agent {
	if len(files) == 0 {
		return a
	}
	files = slices.Clone(files)
	for i := range files {
		files[i].Content = slices.Clone(files[i].Content)
	}
	return a.change(func() { a.steps = append(a.steps, Step{Files: files}) })
}

// RunCommands queues a step for each command.
func (a *Agent) RunCommands(commands ...Command) *Agent {
	return a.change(func() {
		for _, c := range commands {
			a.steps = append(a.steps, Step{Cmd: c.Cmd, Args: slices.Clone(c.Args), Env: maps.Clone(c.Env), Dir: c.Dir})
		}
	})
}

// SetInstructions queues a step that replaces the snapshot's instructions.
func (a *Agent) SetInstructions(text string) *Agent {
	return a.change(func() { a.steps = append(a.steps, Step{Instructions: &text}) })
}

// SetNetwork says where the agent's builds and chats may connect; see [Network].
func (a *Agent) SetNetwork(entries ...string) *Agent {
	return a.change(func() { a.network = append(Network{}, entries...) })
}

// SetTools gives tools to those of the agent's chats that name none.
func (a *Agent) SetTools(tools Tools) *Agent { return a.change(func() { a.tools = tools }) }

// SetLog has the logs of the agent's builds shown to log.
func (a *Agent) SetLog(log func(BuildEvent)) *Agent { return a.change(func() { a.log = log }) }

func (a *Agent) change(f func()) *Agent {
	a.mu.Lock()
	defer a.mu.Unlock()
	f()
	return a
}

// Prepare builds the waiting steps, in the order they were queued, on the
// agent's snapshot. It stamps the agent's CLI there, and adopts the new
// snapshot. If it fails, the id and the steps stay. A clean agent needs no work.
//
// Calls that overlap share one build, which is cancelled once all their contexts have ended.
func (a *Agent) Prepare(ctx context.Context) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.snapshotID == "" {
		return ErrBlankSnapshot
	}
	for goal := a.built + len(a.steps); a.built < goal; {
		if a.building == nil {
			a.startLocked(ctx)
		}
		b := a.building
		abandoned := b.waiters < 0
		if !abandoned {
			b.waiters++
		}
		a.mu.Unlock()
		select {
		case <-b.done:
		case <-ctx.Done():
		}
		a.mu.Lock()
		if ctx.Err() != nil {
			if b.waiters--; b.waiters == 0 {
				b.waiters = -1
				b.cancel()
			}
			return context.Cause(ctx)
		}
		if b.err != nil && !abandoned {
			return b.err
		}
	}
	return nil
}

func (a *Agent) startLocked(ctx context.Context) {
	b := &sharedBuild{done: make(chan struct{})}
	ctx, b.cancel = context.WithCancel(context.WithoutCancel(ctx))
	build, log := Build{Base: a.snapshotID, CLI: a.cli, Steps: slices.Clone(a.steps), Network: a.network}, a.log
	a.building = b
	go func() {
		defer b.cancel()
		result, err := a.client.Build(ctx, build, log)
		a.change(func() {
			if a.building, b.err = nil, err; err == nil {
				a.snapshotID, a.steps, a.built = result.SnapshotID, a.steps[len(build.Steps):], a.built+len(build.Steps)
			}
			close(b.done)
		})
	}()
}

// NewChat prepares the agent, and makes a chat on its snapshot. It takes at most one [ChatOptions].
func (a *Agent) NewChat(ctx context.Context, options ...ChatOptions) (*Chat, error) {
	if len(options) > 1 {
		return nil, errors.New("NewChat takes at most one ChatOptions")
	}
	if err := a.Prepare(ctx); err != nil {
		return nil, err
	}
	opts := append(options, ChatOptions{})[0]
	a.change(func() {
		opts.CLI, opts.SnapshotID = cmp.Or(a.cli, opts.CLI), a.snapshotID
		if opts.Network == nil {
			opts.Network = a.network
		}
		if reflect.ValueOf(opts.Tools).IsZero() {
			opts.Tools = a.tools
		}
	})
	return a.client.NewChat(ctx, opts)
}
