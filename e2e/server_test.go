package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/berth/berth"
	berthserver "github.com/berth/berth/internal/server"
	tb "github.com/berth/berth/internal/testbed"
)

// onSQLite is the setting of a test that handles the database's file.
const onSQLite = "BERTH_DATABASE_URL="

// A server is a berth server under test, and a client of it.
type server struct {
	*berth.Client
	url, dir   string
	key, keyID string // a tenant's, if it is not the admin's view
	args       []string
	env        []string
	database   string // PostgreSQL's URL, if it is on that
	shared     bool   // Other tests use it too.

	inProcess bool
	adjust    func(*berthserver.Config) // if set, has the last word on the settings of one that is in process
	close     func()                    // stops one that is in process, and waits

	user      *syscall.Credential
	wrapper   []string // a command that executes the binary
	unwatched bool     // The binary is static, and has no race detector.
	cmd       *exec.Cmd
}

// newServer starts a server in this process, for one test. Settings with "=" but no dash are variables; the rest are flags.
func newServer(t *testing.T, settings ...string) *server {
	return (&server{inProcess: true}).launch(t, settings...)
}

// newBinary is newServer for a "berth serve" process, with the real CLIs.
func newBinary(t *testing.T, settings ...string) *server { return new(server).launch(t, settings...) }

// launch starts s for one test, in a new directory unless it has one.
func (s *server) launch(t *testing.T, settings ...string) *server {
	t.Helper()
	if s.dir == "" {
		s.dir = filepath.Join(tb.TempDir(t), "data")
	}
	for _, setting := range settings {
		if strings.HasPrefix(setting, "-") {
			s.args = append(s.args, setting)
		} else {
			s.env = append(s.env, setting)
		}
	}
	s.start(t)
	t.Cleanup(func() {
		if tb.Check(t, s.stop()); t.Failed() {
			t.Log(strings.Join(regexp.MustCompile(`.*\bERROR\b.*`).FindAllString(s.log(), 20), "\n"))
		}
	})
	return s
}

// withConfig returns the flag for a berth.toml with this text.
func withConfig(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "berth.toml")
	tb.Check(t, os.WriteFile(path, []byte(text), 0o644))
	return "--config=" + path
}

// sharedServer returns the server in this process for tests that need no settings of their own.
// One that counts what the server has must not be parallel.
func sharedServer(t *testing.T) *server { return sharing(t, true) }

// sharedBinary is sharedServer for a "berth serve" process, with the real CLIs.
func sharedBinary(t *testing.T) *server { return sharing(t, false) }

var shared struct {
	sync.Mutex
	servers map[bool]*server // by inProcess
}

func sharing(t *testing.T, inProcess bool) *server {
	shared.Lock()
	defer shared.Unlock()
	if s := shared.servers[inProcess]; s != nil {
		return s
	}
	start := func(env []string, flags ...string) *server {
		dir := filepath.Join(tb.Must(tb.SharedDir())(t), "data")
		s := &server{dir: dir, env: env, args: append(flags, "--verbose"), inProcess: inProcess, shared: true}
		s.start(t)
		tb.AtExit(s.stop)
		return s
	}
	var s *server
	if os.Getenv("BERTH_TEST_CLUSTER") == "" {
		s = start(nil, "--max-live=500")
	} else { // Requests go to a node that is full, and so forwards all that needs a sandbox.
		env := usedStorage(t, inProcess)
		s = start(env, "--max-live=500")
		full := start(env, "--max-live=1", "--shutdown-grace=1s")
		full.request(t, "POST", "/vercel/v1/sandboxes", `{"timeout": 86400000}`).is(t, 200)
		s.url, s.Client = full.url, full.Client
	}
	if shared.servers == nil {
		shared.servers = make(map[bool]*server)
	}
	shared.servers[inProcess] = s
	return s
}

// start starts the server. A restart keeps the address.
func (s *server) start(t *testing.T) {
	t.Helper()
	listen := strings.TrimPrefix(s.url, "http://")
	if listen == "" {
		listen = fmt.Sprint("127.0.0.1:", tb.FreePorts(t, 1)[0])
	}
	if s.url == "" && os.Getenv("BERTH_TEST_POSTGRES") != "" {
		s.database = tb.SharedPostgres(t).NewDatabase(t)
	}
	env := environ(append([]string{"BERTH_DATABASE_URL=" + s.database}, s.env...)...)
	run, template := s.exec, binaryData
	if s.inProcess {
		run, template = s.openInProcess, tb.Must(stubData())(t)
	} else {
		needBinary(t)
	}
	if _, err := os.Stat(s.dir); err != nil && tb.Getenv(env...)("BERTH_DATABASE_URL") == "" && s.user == nil && s.wrapper == nil {
		cloneData(t, template, s.dir)
	}
	s.url = run(t, listen, env)
	s.Client = berth.NewClient(s.url, adminKey)
}

// cloneData copies a stopped server's data directory, and so spares the next the making of its default snapshot.
// What a server never writes to is linked.
func cloneData(t *testing.T, from, to string) {
	const clone = `mkdir -m 700 "$1"; cd "$0"; cp -al layers reserve guest "$1"; cp -a format *.db "$1"`
	onHost(t, "sh", "-ec", clone, from, to)
}

// log returns what the server has logged. Those in this process share one log.
func (s *server) log() string {
	log, _ := os.ReadFile(s.logFile())
	return string(log)
}

func (s *server) logFile() string {
	if s.inProcess {
		return processLog
	}
	return s.dir + ".log"
}

// stop ends the server in good order. The race detector's findings are in a binary's exit code and log.
func (s *server) stop() error {
	if s.inProcess {
		s.close()
		return nil
	}
	if s.cmd.ProcessState != nil {
		return nil
	}
	err := errors.Join(s.cmd.Process.Signal(syscall.SIGTERM), s.cmd.Wait())
	if log := s.log(); err != nil || strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
		return fmt.Errorf("the server ended badly: %w\n%s", err, log)
	}
	return nil
}

// stopping has the server begin to stop, and returns a function that waits for its end.
func (s *server) stopping(t *testing.T) (wait func()) {
	var stopped sync.WaitGroup
	stopped.Go(func() { tb.Equal(t, "the error of the stop", s.stop(), nil) })
	t.Cleanup(stopped.Wait)
	tb.Eventually(t, "it is not ready", func() bool { return s.request(t, "GET", "/readyz", "").status == 503 })
	return stopped.Wait
}

// entries counts what is in one of the data directory's subdirectories.
func (s *server) entries(t *testing.T, name string) int {
	dir := filepath.Join(s.dir, name)
	if !s.inProcess { // It may have mounts of its own.
		dir = fmt.Sprint("/proc/", s.cmd.Process.Pid, "/root", dir)
	}
	return len(tb.Must(os.ReadDir(dir))(t))
}

// gauge returns one of the server's metrics.
func (s *server) gauge(t *testing.T, name string) int {
	value := regexp.MustCompile(`(?m)^` + name + ` (\d+)$`).FindStringSubmatch(s.request(t, "GET", "/metrics", "").body)[1]
	return tb.Must(strconv.Atoi(value))(t)
}

// configured is newServer with a berth.toml.
func configured(t *testing.T, config string, settings ...string) *server {
	return newServer(t, append(settings, withConfig(t, config))...)
}
