package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/layer"
	"github.com/berth/berth/internal/scripted"
)

// A rig is a server in a temporary directory, and the model that both it and
// the baselines call.
type rig struct {
	*berth.Client
	rounds int
	dir    string
	model  *httptest.Server
	server *exec.Cmd
}

func newRig(ctx context.Context, binary string, rounds int) (*rig, error) {
	// Codex does less at start when its home is in the system's temporary directory.
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(cache, "berth-bench")
	if err != nil {
		return nil, err
	}
	r := &rig{rounds: rounds, dir: dir, model: httptest.NewServer(new(scripted.Model))}
	r.server = exec.CommandContext(context.WithoutCancel(ctx), binary, "serve", "--listen", "127.0.0.1:0", "--data-dir", r.dataDir())
	r.server.Env = slices.Concat(os.Environ(), r.modelEnv(), []string{"BERTH_TOKEN=bench", "SANDBOX_SNAPSHOT_ID="})
	var log strings.Builder
	r.server.Stderr = &log
	stdout, err := r.server.StdoutPipe()
	if err == nil {
		err = r.server.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("the server did not start: %w\n%s", r.close(), &log)
	}
	r.Client = berth.NewClient(line[strings.LastIndex(line, " "):], "bench")
	return r, nil
}

func (r *rig) dataDir() string { return filepath.Join(r.dir, "data") }

// modelEnv replaces any real keys with made-up ones.
func (r *rig) modelEnv() []string {
	return []string{
		"CODEX_API_KEY=bench", "OPENAI_API_KEY=bench", "OPENAI_BASE_URL=" + r.model.URL + "/v1",
		"GEMINI_API_KEY=bench", "GOOGLE_GEMINI_BASE_URL=" + r.model.URL,
		"ANTHROPIC_API_KEY=bench", "ANTHROPIC_BASE_URL=" + r.model.URL,
	}
}

func (r *rig) close() error {
	_ = r.server.Process.Signal(syscall.SIGTERM)
	err := r.server.Wait()
	r.model.Close()
	return errors.Join(err, layer.Remove(r.dir))
}
