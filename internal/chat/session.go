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
	"github.com/berth/berth/internal/tail"
)

const maxDiagnostics = 16 << 10

// openSession returns the chat's CLI. That is the sandbox's resident if it
// still fits, or else a new process that resumes the chat's session.
func (t *turn) openSession(ctx context.Context) (driver.Session, error) {
	settings := t.chat.Settings
	relayEnv := settings.Tools.RelayEnv(settings.Env, t.message.Pair, t.live.Link.Pair)
	key := fmt.Sprintf("%s %x", t.chat.Key, sha256.Sum256(driver.JSON([]any{t.chat.Chat.Settings, relayEnv})))
	if r := t.live.Resident(); r != nil && r.Key == key && r.ID() == t.chat.Session && r.Alive() {
		t.diagnostics = r.Diagnostics
		return r, nil
	}
	t.live.SetResident(nil)
	if t.live.HostChanged {
		t.notice(event.Info, "The host's /usr has changed since this snapshot was made, so its programs may be other versions.")
	}

	t.diagnostics = tail.New(maxDiagnostics)
	servers, err := settings.Tools.Install(ctx, t.live.Sandbox)
	if err != nil {
		return nil, err
	}
	opts := driver.Options{
		Session: t.chat.Session, Model: settings.Model, Env: t.Env(t.chat), MCP: servers, RelayEnv: relayEnv,
		Guarded: settings.guarded(), NoShell: settings.Tools.NoShell, CallTimeout: t.callTimeout(),
		Instructions: strings.TrimSuffix(standingInstructions+"\n\n"+settings.Instructions, "\n\n"), Diagnostics: t.diagnostics,
	}
	session, err := t.driver.Start(ctx, t.live.Sandbox, opts)
	if errors.Is(err, driver.ErrNoSession) {
		fmt.Fprintln(t.diagnostics, err)
		opts.Session = ""
		session, err = t.driver.Start(ctx, t.live.Sandbox, opts)
	}
	if err != nil {
		return nil, err
	}
	t.live.SetResident(&fleet.Resident{Session: session, Key: key, Diagnostics: t.diagnostics})
	if session.ID() == t.chat.Session {
		return session, nil
	}
	if t.chat.Remembered > 0 {
		t.notice(event.Warning, "%s could not resume its session. It goes on from the stored transcript, without the output of earlier tools.", t.chat.CLI)
	}
	t.chat.Session, t.chat.Remembered = session.ID(), 0
	return session, t.cfg.DB.SetSession(context.WithoutCancel(ctx), t.chat.Key, session.ID(), 0)
}
