package install

import (
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/guest/launcher"
	"github.com/berth/berth/internal/storage/fs/layer"
)

// mounted returns where a sandbox sees cli's install.
func mounted(cli driver.Info) string { return path.Join(sandbox.ProgramDir, idOf(cli)) }

// Programs returns the CLIs for a sandbox that is about to start. It will also see those that are installed later.
func (in *Installer) Programs() sandbox.Programs {
	programs := sandbox.Programs{Paths: make(map[string]string)}
	if cache := in.cfg.Cache; exists(cache.visible()) || cache.create() == nil { // Otherwise an install says what is wrong.
		programs.Dir = cache.visible()
	}
	for _, cli := range in.cfg.CLIs {
		if programs.Paths[cli.Name] = commandOf(cli); cli.Package != "" {
			programs.Paths[cli.Name] = programIn(mounted(cli), cli)
		}
	}
	return programs
}

// WriteLayer replaces the layer at dir by one with each CLI's config files, and its command for a sandbox's PATH.
func (in *Installer) WriteLayer(dir string) error {
	if err := layer.Remove(dir); err != nil {
		return err
	}
	w := layer.HostFormat().NewWriter(dir)
	files, commands := make(map[string]string), make(map[string]string)
	for _, cli := range slices.Backward(in.cfg.CLIs) { // The first that has a path keeps it.
		maps.Copy(files, cli.Files)
		if cli.Package != "" {
			commands[path.Join(driver.BinDir, commandOf(cli))] = launcher.Script(cli.Name, programIn(mounted(cli), cli))
		}
		if cli.Prime != "" {
			w.Symlink(path.Join(driver.PrimedDir, cli.Name), primedIn(mounted(cli), cli))
		}
	}
	for name, content := range files {
		w.File(name, 0o644, strings.NewReader(content))
	}
	for name, script := range commands {
		w.File(name, 0o755, strings.NewReader(script))
	}
	return w.Err()
}

// ServeHTTP installs a CLI for a sandbox in which its command has been run. See package launcher.
func (in *Installer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	send := func(report launcher.Report) { // If the sandbox has gone, the request's context ends.
		_, _ = json.NewEncoder(w).Encode(report), http.NewResponseController(w).Flush()
	}
	if err := in.Ensure(r.Context(), r.URL.Query().Get("name"), func(text string) { send(launcher.Report{Text: text}) }); err != nil {
		send(launcher.Report{Text: err.Error(), Failed: true})
	}
}
