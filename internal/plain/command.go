package plain

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/ident"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/store"
)

// What one sandbox keeps of its commands. The oldest that have ended make room.
const (
	maxCommands   = 1000
	maxTotalBytes = 256 << 20
)

// killed is the exit code of a command that its sandbox's end has cut short.
const killed = 128 + int(syscall.SIGKILL)

// A Command is a process of a sandbox, running or ended. It lasts no longer than the server.
type Command struct {
	ID        string
	Args      []string
	Dir       string
	StartedAt time.Time
	Output    *Output

	proc *sandbox.Process
	stop context.CancelFunc
	done chan struct{}
	code int
}

// Run starts a command with no input. It goes on when ctx ends.
func (s *Service) Run(ctx context.Context, id string, cmd sandbox.Command) (c *Command, err error) {
	if err := cmd.Check(); err != nil {
		return nil, err
	}
	_, err = s.change(ctx, id, func(st *state, record *store.Plain) error {
		if !st.trim(maxCommands-1, maxTotalBytes) {
			return fault.TooLarge.New("too_large", "The sandbox's running commands are at the limit: %d, or %d MiB of output.", maxCommands, maxTotalBytes>>20)
		}
		box, release, err := s.acquire(ctx, st, *record)
		if err != nil {
			return err
		}
		if st.chat != nil {
			record.Network = st.chat.Settings.Network
		}
		cmd.Env = s.cfg.Gateway.Env(record.Network, cmd.Env)
		if c, err = s.start(box, cmd, s.cfg.Fleet.Breaches(id), release); err == nil {
			st.commands = append(st.commands, c)
		}
		return err
	})
	return c, err
}

// start calls release when the command has ended, or could not start. If its
// sandbox has run into a limit by then, its standard error ends with that breach.
func (s *Service) start(box *sandbox.Sandbox, cmd sandbox.Command, breach func() error, release func()) (_ *Command, err error) {
	c := &Command{ID: s.cfg.Node.Mark(ident.New("cmd")), Args: cmd.Args, Dir: cmd.Dir, StartedAt: store.Now(), done: make(chan struct{})}
	c.Output = newOutput(filepath.Join(s.cfg.LogDir, c.ID))
	cmd.Stdout, cmd.Stderr = c.Output.writer(false), c.Output.writer(true)
	var life context.Context
	life, c.stop = context.WithCancel(s.ctx)
	if c.proc, err = box.Start(life, cmd); err != nil {
		c.stop()
		release()
		if errors.Is(err, fs.ErrNotExist) {
			err = fault.Invalid.New("executable_not_found", "The sandbox has no command %.200q.", cmd.Args[0])
		}
		return nil, err
	}
	_ = c.proc.Stdin.Close()
	s.running.Add(1)
	s.work.Go(func() {
		defer s.running.Add(-1)
		defer close(c.done)
		defer release()
		defer c.stop()
		defer c.Output.close()
		var err error
		if c.code, err = c.proc.Wait(); err != nil {
			c.code = killed
		}
		if err := breach(); err != nil {
			fmt.Fprintln(cmd.Stderr, "berth:", err)
		}
	})
	return c, nil
}

// Command returns one of a sandbox's commands, also after that has stopped.
func (s *Service) Command(ctx context.Context, id, commandID string) (*Command, error) {
	record, err := s.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	if _, err := s.cfg.Node.Unmark(ctx, commandID); err != nil {
		return nil, err
	}
	st, unlock, err := s.lock(id)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if i := slices.IndexFunc(st.commands, func(c *Command) bool { return c.ID == commandID }); i >= 0 {
		return st.commands[i], nil
	}
	if record.Stopped() {
		return nil, ErrStopped
	}
	return nil, fault.NotFound.New("command_not_found", "The sandbox has no command %.80q. Commands do not outlast the server.", commandID)
}

// Done is closed when the command has ended, and its output is whole.
func (c *Command) Done() <-chan struct{} { return c.done }

// ExitCode returns nil while the command runs.
func (c *Command) ExitCode() *int {
	select {
	case <-c.done:
		return &c.code
	default:
		return nil
	}
}

// Signal signals the command's process group, if it is running.
func (c *Command) Signal(sig syscall.Signal) { _ = c.proc.Signal(sig) }

// Kill ends the command with its descendants, and waits.
func (c *Command) Kill() {
	c.stop()
	<-c.done
}

func (st *state) kill() {
	for _, c := range st.commands {
		c.stop()
	}
	for _, c := range st.commands {
		<-c.done
	}
}

// trim forgets commands that have ended, oldest first, and reports whether the rest are within the limits.
func (st *state) trim(count int, bytes int64) bool {
	count -= len(st.commands)
	for _, c := range st.commands {
		bytes -= c.Output.Size()
	}
	st.commands = slices.DeleteFunc(st.commands, func(c *Command) bool {
		if count >= 0 && bytes >= 0 || c.ExitCode() == nil {
			return false
		}
		count, bytes = count+1, bytes+c.Output.Size()
		_ = os.Remove(c.Output.path) // There is none if it printed nothing.
		return true
	})
	return count >= 0 && bytes >= 0
}
