package chat

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/driver"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/tail"
)

const maxDiagnostics = 16 << 10

// startKey stands for all that c's CLI reads only when it starts.
func startKey(c Chat, pair relay.Pair) string {
	settings := c.Settings
	settings.Agent, settings.TurnTimeout, settings.StallTimeout = "", 0, 0 // The CLI never sees these.
	if settings.Tools.Browser == nil || settings.Tools.OwnRelay(settings.Env) {
		pair = relay.Pair{}
	}
	return fmt.Sprintf("%s %x", c.CLI, sha256.Sum256(driver.JSON([]any{settings, pair})))
}

// fits reports whether a sandbox's resident can take c's next turn.
func fits(r *fleet.Resident, c Chat, pair relay.Pair) bool {
	if r == nil || r.Key != startKey(c, pair) || !r.Alive() {
		return false
	}
	if r.ChatKey == "" {
		return r.Resumed == c.Session
	}
	return r.ChatKey == c.Key && r.ID() == c.Session
}

// startCLI replaces a sandbox's resident by a new process that resumes c's session, or else opens a new one.
func (s *Service) startCLI(ctx context.Context, live *fleet.Live, c Chat, pair relay.Pair, diagnostics *tail.Buffer) (*fleet.Resident, error) {
	live.SetResident(nil)
	settings := c.Settings
	env, err := s.Env(c)
	if err != nil {
		return nil, err
	}
	servers, err := settings.Tools.Install(ctx, live.Sandbox, s.clis.Driver(c.CLI).Info().Provider)
	if err != nil {
		return nil, err
	}
	for i, server := range servers {
		servers[i].Cause = func() string { return live.Link.ServerFailure(server.Name) }
	}
	opts := driver.Options{
		Session: c.Session, Model: settings.Model, Env: env, MCP: servers, RelayEnv: settings.Tools.RelayEnv(settings.Env, pair, live.Link.Pair),
		Guarded: settings.guarded(), NoShell: settings.Tools.NoShell, Web: s.cfg.Gateway.Web(settings.Network), CallTimeout: s.callTimeout(c),
		Instructions: strings.TrimSuffix(standingInstructions+"\n\n"+settings.Instructions, "\n\n"), Diagnostics: diagnostics,
	}
	session, err := s.clis.Driver(c.CLI).Start(ctx, live.Sandbox, opts)
	if errors.Is(err, driver.ErrNoSession) {
		fmt.Fprintln(diagnostics, err)
		opts.Session = ""
		session, err = s.clis.Driver(c.CLI).Start(ctx, live.Sandbox, opts)
	}
	if err != nil {
		return nil, err
	}
	r := &fleet.Resident{Session: session, Key: startKey(c, pair), Resumed: c.Session, Diagnostics: diagnostics}
	live.SetResident(r)
	return r, nil
}

// openSession returns the chat's CLI: the sandbox's resident if it fits, or else a new one.
func (t *turn) openSession(ctx context.Context) (_ driver.Session, err error) {
	r := t.live.Resident()
	if !fits(r, t.chat, t.message.Pair) {
		t.diagnostics = tail.New(maxDiagnostics)
		if r, err = t.startCLI(ctx, t.live, t.chat, t.message.Pair, t.diagnostics); err != nil {
			return nil, err
		}
	}
	if t.diagnostics = r.Diagnostics; t.live.UseResident(t.chat.Key) && t.live.HostChanged {
		t.notice(event.Info, "The host's /usr has changed since this snapshot was made, so its programs may be other versions.")
	}
	if r.ID() == t.chat.Session {
		return r, nil
	}
	if t.chat.Remembered > 0 {
		t.notice(event.Warning, "%s could not resume its session. It goes on from the stored transcript, without the output of earlier tools.", t.chat.CLI)
	}
	t.chat.Session, t.chat.Remembered = r.ID(), 0
	return r, t.cfg.DB.SetSession(context.WithoutCancel(ctx), t.chat.Key, r.ID(), 0)
}
