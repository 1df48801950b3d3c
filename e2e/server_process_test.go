package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/sandbox/gateway/egress/registry"
	"github.com/berth/berth/internal/server/config"
	tb "github.com/berth/berth/internal/testbed"

	berthserver "github.com/berth/berth/internal/server"
)

// processLog is the file to which all servers in this process log.
var processLog string

func logToFile() error {
	dir, err := tb.SharedDir()
	if err != nil {
		return err
	}
	processLog = filepath.Join(dir, "log")
	file, err := os.Create(processLog)
	slog.SetDefault(slog.New(slog.NewTextHandler(file, &slog.HandlerOptions{Level: slog.LevelDebug})))
	return err
}

var registries = sync.OnceValue(func() registry.Settings { return registry.Discover(context.Background()) })

// stubConfig returns the settings of a server in this process, whose stubs npm finds at a URL or a path.
func stubConfig(dir, stubPackage string, env []string) (_ berthserver.Config, err error) {
	cfg := berthserver.DefaultConfig()
	cfg.DataDir, cfg.Listen, cfg.PeerListen, cfg.PoolMemory = dir, "127.0.0.1:0", "127.0.0.1:0", 0
	cfg.ShutdownGrace, cfg.MemoryReserve = 0, 0 // Many servers share the machine's memory.
	cfg.SandboxCPUs = 0                         // With no cgroup for CPU, a spare need not wait for an idle one.
	cfg.File, cfg.Getenv, cfg.Progress = new(config.File), tb.Getenv(env...), func(string) {}
	cfg.Registries = func(context.Context) registry.Settings {
		settings := registries()
		if extra, err := os.ReadFile(cfg.Getenv("SSL_CERT_FILE")); err == nil {
			settings.CABundle = extra
		}
		return settings
	}
	for _, name := range []string{"gemini", "codex", "claude"} {
		cfg.Drivers = append(cfg.Drivers, stub{name, stubPackage})
	}
	cfg.Guest, err = guestProgram()
	return cfg, err
}

// stubData returns the directory of a server in this process that has started once. The stubs' package and its cache are beside it.
var stubData = sync.OnceValues(func() (string, error) {
	parent, err := tb.SharedDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(parent, "data")
	cfg, err := stubConfig(dir, parent+"/stub.tgz", environ("BERTH_CACHE_DIR="+parent))
	if err = errors.Join(err, os.WriteFile(parent+"/stub.tgz", stubPackage(), 0o644)); err != nil {
		return "", err
	}
	cfg.Temporary = true // so that it leaves no admin key on record
	if err := berthserver.Install(context.Background(), cfg, nil, func(string) {}); err != nil {
		return "", err
	}
	s, err := berthserver.Open(context.Background(), cfg)
	if err == nil {
		s.Close(context.Background())
	}
	return dir, err
})

// openInProcess opens a server, and returns its URL.
func (s *server) openInProcess(t *testing.T, listen string, env []string) (url string) {
	t.Helper()
	parent := filepath.Dir(tb.Must(stubData())(t))
	cfg := tb.Must(stubConfig(s.dir, parent+"/stub.tgz", append(env, "BERTH_CACHE_DIR="+parent)))(t)
	if cfg.Listen = listen; s.adjust != nil {
		s.adjust(&cfg)
	}
	for _, arg := range s.args {
		tb.Check(t, applyFlag(&cfg, arg))
	}
	// A child that another test has forked keeps the last server's socket open, until it executes its program.
	var opened *berthserver.Server
	var err error
	tb.Eventually(t, "the port is free", func() bool {
		opened, err = berthserver.Open(context.Background(), cfg)
		return !strings.Contains(fmt.Sprint(err), listen+" is already in use")
	})
	tb.Check(t, err)
	s.close = sync.OnceFunc(func() {
		grace, cancel := context.WithTimeout(context.Background(), cfg.ShutdownGrace)
		defer cancel()
		opened.Close(grace)
	})
	return opened.URL
}

// applyFlag does what a flag of "berth serve" would. Each has the name of its field.
func applyFlag(cfg *berthserver.Config, arg string) (err error) {
	name, value, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
	field := reflect.ValueOf(cfg).Elem().FieldByNameFunc(func(field string) bool { return strings.EqualFold(field, strings.ReplaceAll(name, "-", "")) })
	switch {
	case name == "verbose":
		return nil
	case name == "config":
		cfg.File, err = config.Load(value)
		return err
	case !field.IsValid():
		return fmt.Errorf("there is no flag %s", arg)
	}
	switch target := field.Addr().Interface().(type) {
	case *time.Duration:
		*target, err = time.ParseDuration(value)
	case *[]string:
		*target = strings.Split(value, ",")
	default:
		_, err = fmt.Sscan(cmp.Or(value, "true"), target)
	}
	return err
}

var guestProgram = sync.OnceValues(func() ([]byte, error) {
	path, err := tb.BuildGuest()
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
})
