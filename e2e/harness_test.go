// Package e2e tests a whole server from outside: over HTTP, and at the terminal.
//
// A test that depends on neither a CLI nor the server's process takes its server from [newServer] or
// [sharedServer]. That runs in the test's process, with real storage and sandboxes, and a [stub] for
// each CLI. The others take theirs from [newBinary] or [sharedBinary], which run berth and the real
// CLIs. With -short, those are skipped.
package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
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
	allCLIs       = []berth.CLI{berth.Codex, berth.Gemini, berth.Claude}
	scriptedModel *tb.Model
)

func TestMain(m *testing.M) {
	scriptedModel = tb.NewModel()
	tb.AtExit(func() error {
		scriptedModel.Close()
		http.DefaultClient.CloseIdleConnections()
		return nil
	})
	flag.Parse()
	tb.Main(m, logToFile, prepareBinary)
}

// chat makes a chat that ends with the test.
func (s *server) chat(t *testing.T, opts berth.ChatOptions) *berth.Chat {
	t.Helper()
	chat := tb.Must(s.NewChat(t.Context(), opts))(t)
	if s.shared {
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

// everyCLI is eachCLI with OpenCode too, if BERTH_TEST_FULL is set. It is slow to start, and no stub has its name.
func everyCLI(t *testing.T, test func(*testing.T, berth.CLI)) {
	if eachCLI(t, test); os.Getenv("BERTH_TEST_FULL") != "" {
		t.Run(string(berth.OpenCode), func(t *testing.T) {
			t.Parallel()
			test(t, berth.OpenCode)
		})
	}
}

// unique returns a word that no other prompt has, to find requests to the model by.
func unique() string { return "mark" + tb.Marker() }

// rounds is how often a test repeats: few times, or many if BERTH_TEST_FULL is set.
func rounds(few, full int) int {
	if os.Getenv("BERTH_TEST_FULL") != "" {
		return full
	}
	return few
}

// someCLIs is for a test that needs a real CLI, but not each: one, or all if BERTH_TEST_FULL is set.
func someCLIs() []berth.CLI {
	return []berth.CLI{berth.Claude, berth.Codex, berth.Gemini}[:rounds(1, 3)]
}
