package native

import (
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/webhook"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox/fleet"
)

var healthy = map[string]string{"status": "ok"}

func (s *server) serverRoutes() []route {
	return []route{
		{pattern: "GET /v1/server", id: "getServer", summary: "Describe the server", handler: s.describe, reply: berth.ServerInfo{}},
		{
			pattern: "POST /v1/server/reload", id: "reloadServer", summary: "Take up the agents of the server's berth.toml, all or none",
			handler: s.reload, guard: s.AdminOnly, reply: berth.Reloaded{},
			params: []*huma.Param{param("query", "if_sha256", "string", "Do nothing, and answer 412, unless the file has this hash, in hexadecimal.")},
		},
		{
			pattern: "POST /v1/backups", id: "createBackup", summary: "Copy the server's data into a new data directory",
			handler: s.backup, guard: s.AdminOnly, body: backupOptions{}, status: http.StatusNoContent,
		},
	}
}

func health(w http.ResponseWriter, _ *http.Request) error { return api.Reply(w, healthy, nil) }

// ready serves /readyz, which tells a load balancer whether to send new work here.
func (s *server) ready(w http.ResponseWriter, r *http.Request) error {
	if s.Chats.Draining() {
		return fleet.ErrClosed
	}
	return api.Reply(w, healthy, s.Ping(r.Context()))
}

func (s *server) metrics(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	s.Metrics.Write(w)
	return nil
}

func (s *server) describe(w http.ResponseWriter, r *http.Request) error {
	agents, err := s.Agents.Names(r.Context())
	if err != nil {
		return err
	}
	info := berth.ServerInfo{Version: s.Version, Scripted: s.Scripted, Temporary: s.Temporary, Agents: agents}
	info.MissingKeys, info.WebhookEvents = make(map[string]string), webhook.EventTypes()
	info.Tenant, info.Admin = tenant.Of(r.Context()), api.CallerOf(r.Context()).IsAdmin()
	info.Pool.Ready, info.Pool.Starting = s.Spares()
	for _, d := range s.Chats.CLIs().Drivers {
		name := d.Info().Name
		info.CLIs, info.CLIDetails = append(info.CLIs, berth.CLI(name)), append(info.CLIDetails, s.describeCLI(d.Info()))
		if variable, _ := s.Chats.CLIs().MissingKey(r.Context(), name); variable != "" { // A turn names any other fault.
			info.MissingKeys[name] = variable
		}
	}
	return api.WriteJSON(w, http.StatusOK, info)
}

func (s *server) reload(w http.ResponseWriter, r *http.Request) error {
	if want := r.URL.Query().Get("if_sha256"); want != "" && !strings.EqualFold(want, s.ConfigSHA256()) {
		return fault.Stale.New("file_changed", "The server's berth.toml does not have that hash.")
	}
	result, err := s.Reload(r.Context())
	return api.Reply(w, result, err)
}

func (s *server) describeCLI(cli driver.Info) berth.CLIInfo {
	return berth.CLIInfo{
		Name: berth.CLI(cli.Name), Title: cli.Title, API: cli.API.ID, Package: cli.Package, Version: cli.Version, Installed: s.Chats.Installed(cli.Name),
		Lacks: api.Each(cli.Lacks, func(f driver.Feature) string { return string(f) }),
	}
}

func (s *server) backup(w http.ResponseWriter, r *http.Request) error {
	var opts backupOptions
	if err := s.readBody(w, r, &opts); err != nil {
		return err
	}
	return noContent(w, s.Backup(r.Context(), opts.Path))
}
