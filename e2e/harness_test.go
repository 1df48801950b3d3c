// Package e2e tests the berth binary from outside: over HTTP and at the
// terminal, with the real CLIs in the real sandbox.
package e2e

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// Made-up secrets, which must show up nowhere but at the model.
const (
	adminKey     = "admin-key-4f1c9a"
	openAIKey    = "sk-openai-7d2e5b"
	googleKey    = "google-key-93ac41"
	anthropicKey = "sk-ant-b8f067"
	unrelated    = "unrelated-e55d20"
)

var (
	allCLIs = []berth.CLI{berth.Codex, berth.Gemini, berth.Claude}
	model   *tb.Model
)

func TestMain(m *testing.M) {
	model = tb.NewModel()
	tb.AtExit(func() error {
		model.Close()
		http.DefaultClient.CloseIdleConnections()
		return nil
	})
	tb.Main(m)
}

// environ is what berth runs with: made-up keys. Later entries win.
func environ(extra ...string) []string {
	return slices.Concat(tb.Environ(), []string{
		"BERTH_TOKEN=" + adminKey, "UNRELATED=" + unrelated, "GORACE=atexit_sleep_ms=0",
		"BERTH_POOL_MEMORY=0", // Tests count processes and sandboxes. The pool's own tests and the SDK's have it on.
		"OPENAI_API_KEY=" + openAIKey, "OPENAI_BASE_URL=" + model.URL + "/v1",
		"GEMINI_API_KEY=" + googleKey, "GOOGLE_GEMINI_BASE_URL=" + model.URL,
		"ANTHROPIC_API_KEY=" + anthropicKey, "ANTHROPIC_BASE_URL=" + model.URL,
	}, extra)
}

// onSQLite is the setting of a test that handles the database's file.
const onSQLite = "BERTH_DATABASE_URL="

// A server is a "berth serve" process.
type server struct {
	*berth.Client
	url, dir   string
	key, keyID string // a tenant's, if it is not the admin's view
	args       []string
	env        []string
	database   string // PostgreSQL's URL, if it is on that
	user       *syscall.Credential
	wrapper    []string // a command that executes the server
	unwatched  bool     // It is static, and has no race detector.
	cmd        *exec.Cmd
}

var (
	sharedMu sync.Mutex
	shared   *server
)

// sharedServer returns the server for tests that need no settings of their own.
// One that counts what the server has must not be parallel.
func sharedServer(t *testing.T) *server {
	sharedMu.Lock()
	defer sharedMu.Unlock()
	if shared == nil && os.Getenv("BERTH_TEST_CLUSTER") != "" {
		shared = farSide(t)
	}
	if shared == nil {
		s := &server{dir: filepath.Join(tb.Must(tb.SharedDir())(t), "data"), args: []string{"--verbose", "--max-live=500"}}
		s.start(t)
		tb.AtExit(s.stop)
		shared = s
	}
	return shared
}

// newServer starts a server for one test. Settings with "=" but no dash are variables; the rest are flags.
func newServer(t *testing.T, settings ...string) *server {
	s := &server{dir: filepath.Join(tb.TempDir(t), "data")}
	for _, setting := range settings {
		if strings.HasPrefix(setting, "-") {
			s.args = append(s.args, setting)
		} else {
			s.env = append(s.env, setting)
		}
	}
	s.start(t)
	t.Cleanup(func() { tb.Check(t, s.stop()) })
	return s
}

// start runs the process. A restart keeps the address.
func (s *server) start(t *testing.T) {
	t.Helper()
	listen := "127.0.0.1:0"
	if s.url != "" {
		listen = strings.TrimPrefix(s.url, "http://")
	}
	if s.url == "" && os.Getenv("BERTH_TEST_POSTGRES") != "" {
		s.database = tb.SharedPostgres(t).NewDatabase(t)
	}
	log := tb.Must(os.OpenFile(s.dir+".log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))(t)
	defer log.Close()
	binary := tb.RaceBinary
	if s.unwatched {
		binary = tb.Binary
	}
	args := slices.Concat(s.wrapper, []string{binary(t), "serve", "--data-dir", s.dir, "--listen", listen}, s.args)
	s.cmd = exec.Command(args[0], args[1:]...)
	s.cmd.Dir, s.cmd.Env, s.cmd.Stderr = filepath.Dir(s.dir), environ(append([]string{"BERTH_DATABASE_URL=" + s.database}, s.env...)...), log
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.user}
	tb.Must(s.cmd.StdinPipe())(t) // which never closes
	stdout := tb.Must(s.cmd.StdoutPipe())(t)
	tb.Check(t, s.cmd.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatalf("the server did not start: %v\n%s", s.cmd.Wait(), s.log())
	}
	s.url = strings.TrimSpace(strings.TrimPrefix(line, "berth is listening on "))
	s.Client = berth.NewClient(s.url, adminKey)
}

func (s *server) log() string {
	log, _ := os.ReadFile(s.dir + ".log")
	return string(log)
}

// stop ends the server in good order. The race detector's findings are in its exit code and log.
func (s *server) stop() error {
	if s.cmd.ProcessState != nil {
		return nil
	}
	err := errors.Join(s.cmd.Process.Signal(syscall.SIGTERM), s.cmd.Wait())
	if log := s.log(); err != nil || strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
		return fmt.Errorf("the server ended badly: %w\n%s", err, log)
	}
	return nil
}

func (s *server) kill() {
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait()
}

// chat makes a chat that ends with the test.
func (s *server) chat(t *testing.T, opts berth.ChatOptions) *berth.Chat {
	t.Helper()
	chat := tb.Must(s.NewChat(t.Context(), opts))(t)
	if s == shared {
		t.Cleanup(func() { s.request(t, "DELETE", "/v1/chats/"+chat.ID, "") })
	}
	return chat
}

// A reply is an HTTP response, read to its end.
type reply struct {
	status int
	header http.Header
	body   string
}

// open makes a request with the key. Headers come in pairs.
func (s *server) open(t *testing.T, method, path, body string, headers ...string) *http.Response {
	t.Helper()
	req := tb.Must(http.NewRequest(method, s.url+path, strings.NewReader(body)))(t)
	req.Header.Set("Authorization", "Bearer "+cmp.Or(s.key, adminKey))
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := http.DefaultClient.Do(req)
	tb.Check(t, err)
	return resp
}

func (s *server) request(t *testing.T, method, path, body string, headers ...string) reply {
	t.Helper()
	resp := s.open(t, method, path, body, headers...)
	defer resp.Body.Close()
	return reply{resp.StatusCode, resp.Header, string(tb.Must(io.ReadAll(resp.Body))(t))}
}

type object = map[string]any

func marshal(v any) string {
	b, _ := json.Marshal(v)
	return string(b)
}

// lines decodes a body of one or more JSON objects.
func (r reply) lines(t *testing.T) (list []object) {
	t.Helper()
	for dec := json.NewDecoder(strings.NewReader(r.body)); dec.More(); {
		var line object
		tb.Check(t, dec.Decode(&line))
		list = append(list, line)
	}
	return list
}

// A turn is what a client saw of one.
type turn struct {
	tb.Events
	event.TurnFinished
}

// try runs a turn, and checks the shape of its log. each, if given, sees the events as they come.
func try(t *testing.T, chat *berth.Chat, message string, each ...func(event.Data)) turn {
	t.Helper()
	var events tb.Events
	var last event.Event
	for e, err := range chat.Send(t.Context(), message) {
		tb.Check(t, err)
		if last.Seq != 0 && (e.Seq != last.Seq+1 || e.Turn != last.Turn) || e.Time.IsZero() {
			t.Fatalf("%+v follows %+v", e, last)
		}
		events, last = append(events, e.Data), e
		for _, f := range each {
			f(e.Data)
		}
	}
	tb.Equal[event.Data](t, "the first event", events[0], event.TurnStarted{Message: message})
	tb.Equal(t, "tools finished", len(tb.Of[event.ToolFinished](events)), len(tb.Of[event.ToolStarted](events)))
	return turn{events, tb.Only[event.TurnFinished](t, events)}
}

// say runs a turn that must complete.
func say(t *testing.T, chat *berth.Chat, message string, each ...func(event.Data)) turn {
	t.Helper()
	result := try(t, chat, message, each...)
	if result.Status != event.Completed {
		t.Fatalf("%.80q: %s: %+v", message, result.Status, result.Error)
	}
	return result
}

// failed checks how a turn failed.
func (result turn) failed(t *testing.T, code string, parts ...string) {
	t.Helper()
	if result.Status != event.Failed {
		t.Fatalf("the turn is %s, want failed with %s", result.Status, code)
	}
	tb.Equal(t, "the code of "+result.Error.Message, result.Error.Code, code)
	tb.Contains(t, "the message", result.Error.Message, parts...)
}

func (result turn) notices() (text string) {
	for _, n := range tb.Of[event.Notice](result.Events) {
		text += n.Text + "\n"
	}
	return text
}

// once calls f at the first event of type T.
func once[T event.Data](f func()) func(event.Data) {
	f = sync.OnceFunc(f)
	return func(data event.Data) {
		if _, ok := data.(T); ok {
			f()
		}
	}
}

// shell runs a script that must succeed, and returns its trimmed output.
func shell(t *testing.T, chat *berth.Chat, script string) string {
	t.Helper()
	var out bytes.Buffer
	code, err := chat.Exec(t.Context(), berth.Command{Cmd: "bash", Args: []string{"-ec", script}}, berth.Stdio{Stdout: &out, Stderr: &out})
	if err != nil || code != 0 {
		t.Fatalf("%s\nexit code %d, error %v:\n%.2000s", script, code, err, &out)
	}
	return strings.TrimSpace(out.String())
}

// refused checks the error of a request.
func refused(t *testing.T, err error, status int, code string, parts ...string) {
	t.Helper()
	problem, ok := errors.AsType[*berth.Error](err)
	if !ok || problem.Status != status || problem.Code != code {
		t.Fatalf("got error %#v, want %d %s", err, status, code)
	}
	tb.Contains(t, "the detail", problem.Detail, parts...)
}

// sendError returns the error with which a turn is refused, or nil once it has started.
func sendError(t *testing.T, chat *berth.Chat, message string) error {
	for _, err := range chat.Send(t.Context(), message) {
		return err
	}
	return nil
}

// eachCLI runs a test for each CLI, side by side.
func eachCLI(t *testing.T, test func(*testing.T, berth.CLI)) {
	for _, cli := range allCLIs {
		t.Run(string(cli), func(t *testing.T) {
			t.Parallel()
			test(t, cli)
		})
	}
}

// unique returns a word that no other prompt has, to find requests to the model by.
func unique() string { return "mark" + tb.Marker() }

// entries counts what is in one of the data directory's subdirectories.
func (s *server) entries(t *testing.T, name string) int {
	return len(tb.Must(os.ReadDir(fmt.Sprint("/proc/", s.cmd.Process.Pid, "/root", s.dir, "/", name)))(t))
}

// configured starts a server with a berth.toml.
func configured(t *testing.T, config string, settings ...string) *server {
	path := filepath.Join(t.TempDir(), "berth.toml")
	tb.Check(t, os.WriteFile(path, []byte(config), 0o644))
	return newServer(t, append(settings, "--config="+path)...)
}

// onSmallDisk starts a server whose data directory has room for the CLIs and little more.
func onSmallDisk(t *testing.T) *server {
	s := &server{dir: filepath.Join(tb.TempDir(t), "data"), env: []string{onSQLite}}
	s.wrapper = []string{"unshare", "--user", "--map-root-user", "--mount", "sh", "-c", `mkdir -p "$0" && mount -t tmpfs -o size=1200m none "$0" && exec "$@"`, s.dir}
	s.start(t)
	t.Cleanup(func() { tb.Check(t, s.stop()) })
	return s
}
