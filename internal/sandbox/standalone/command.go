package standalone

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

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/ident"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/storage/db"
)

// Limits on the commands that one sandbox remembers. The oldest finished commands are evicted first.
const (
	maxCommands   = 1000
	maxTotalBytes = 256 << 20
)

// killed is the exit code of a command that was cut short when its sandbox ended.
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
func (s *Service) Run(ctx context.Context, ref string, cmd sandbox.Command) (c *Command, err error) {
	if err := cmd.Check(); err != nil {
		return nil, err
	}
	_, err = s.manageRunning(ctx, ref, func(m *managed) error {
		var fits bool
		if s.withState(m.ID, func(st *state) { fits = st.trim(maxCommands-1, maxTotalBytes) }); !fits {
			return fault.TooLarge.New("too_large", "The sandbox's running commands are at the limit: %d, or %d MiB of output.", maxCommands, maxTotalBytes>>20)
		}
		lease, err := s.lease(ctx, m, fleet.Command)
		if err != nil {
			return err
		}
		cmd.Env = s.Env(m.Sandbox, cmd.Env)
		if c, err = s.start(lease, cmd); err == nil {
			s.withState(m.ID, func(st *state) { st.commands = append(st.commands, c) })
		}
		return err
	})
	return c, err
}

// start releases the lease when the command has ended, or could not start. If its
// sandbox has run into a limit by then, its standard error ends with that breach.
func (s *Service) start(lease *fleet.Lease, cmd sandbox.Command) (_ *Command, err error) {
	c := &Command{ID: s.cfg.Ownership.TagID(ident.New("cmd")), Args: cmd.Args, Dir: cmd.Dir, StartedAt: db.Now(), done: make(chan struct{})}
	c.Output = newOutput(filepath.Join(s.cfg.LogDir, c.ID))
	cmd.Stdout, cmd.Stderr = c.Output.writer(false), c.Output.writer(true)
	var life context.Context
	life, c.stop = context.WithCancel(s.ctx)
	if c.proc, err = lease.Start(life, cmd); err != nil {
		c.stop()
		lease.Release()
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
		defer lease.Release()
		defer c.stop()
		defer c.Output.close()
		var err error
		if c.code, err = c.proc.Wait(); err != nil {
			c.code = killed
		}
		if err := lease.Breach(); err != nil {
			fmt.Fprintln(cmd.Stderr, "berth:", err)
		}
	})
	return c, nil
}

// Command returns one of a sandbox's commands, even after the sandbox has stopped.
func (s *Service) Command(ctx context.Context, ref, commandID string) (*Command, error) {
	session, _, err := s.Session(ctx, ref)
	if err != nil {
		return nil, err
	}
	if _, err := s.cfg.Ownership.UntagID(ctx, commandID); err != nil {
		return nil, err
	}
	for _, c := range s.commands(session.SandboxID) {
		if c.ID == commandID {
			return c, nil
		}
	}
	if session.Stopped() {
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

func (s *Service) commands(id string) (list []*Command) {
	s.withState(id, func(st *state) { list = slices.Clone(st.commands) })
	return list
}

func (s *Service) killCommands(id string) {
	commands := s.commands(id)
	for _, c := range commands {
		c.stop()
	}
	for _, c := range commands {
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
