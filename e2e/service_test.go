package e2e

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// webServer answers with the file "version" as it was at its start, so it cannot start without one. It takes any upgrade, and has an event stream.
const webServer = `const version = fs.readFileSync("version", "utf8").trim()
	http.createServer((q, r) => q.url == "/events" ? r.writeHead(200, {"content-type": "text/event-stream"}).write("\n") : q.pipe(r.setHeader("version", version)))
		.on("upgrade", (q, socket) => socket.on("error", () => {}).write("HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"))
		.listen(process.env.PORT, () => console.log("serving", version, process.env.WHO))`

// web starts that server through a shell, as npm would.
var web = berth.Service{Name: "web", Cmd: "sh", Args: []string{"-c", `echo $$ > /tmp/pid; node -e "$0"; exit 3`, webServer}, Env: map[string]string{"WHO": "for-you"}, Port: 8000}

func awaitState(t *testing.T, chat *berth.Chat, state berth.ServiceState) berth.ServiceInfo {
	t.Helper()
	var info berth.ServiceInfo
	tb.Eventually(t, "the service is "+string(state), func() bool {
		info = tb.Must(chat.Services(t.Context()))(t)[0]
		return info.State == state
	})
	return info
}

// serviceEvents returns the kinds of those in a chat's log.
func serviceEvents(t *testing.T, chat *berth.Chat) (kinds string) {
	for _, data := range logOf(t, chat) {
		if kind, ok := strings.CutPrefix(data.Type(), "service."); ok {
			kinds += kind + " "
		}
	}
	return strings.TrimSpace(kinds)
}

func TestAServiceComesBack(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--max-live=1", onSQLite)
	chat := s.chat(t, berth.ChatOptions{Services: []berth.Service{web}})
	page := s.browse(t, chat, berth.PreviewOptions{Port: web.Port})
	tb.Equal(t, "before its files", awaitState(t, chat, berth.ServiceFailed).Error, "It exited with code 3.")
	failed := page.get("/", "Accept", "text/html")
	failed.is(t, 503, "has failed")
	tb.Equal(t, "that page has the log", strings.Contains(failed.body, "ENOENT"), false)
	page.get("/").is(t, 503, `"web"`, "has failed")
	tb.Contains(t, "the log", s.request(t, "GET", "/v1/chats/"+chat.ID+"/services/web/logs", "").body, "ENOENT", "berth: It exited with code 3.")

	version := func(b browser) string { return b.get("/").header.Get("Version") }
	say(t, chat, "SHELL echo 1 > version")
	tb.Equal(t, "after a turn", version(page), "1")
	tb.Eventually(t, "its events are stored", func() bool { return strings.HasSuffix(serviceEvents(t, chat), "ready") })
	tb.Equal(t, "they begin with its failure", strings.HasPrefix(serviceEvents(t, chat), "starting failed"), true)

	say(t, chat, "SHELL echo 2 > version; kill -9 $(cat /tmp/pid)")
	tb.Eventually(t, "it is restarted, and its child has let go of the port", func() bool { return version(page) == "2" })

	shell(t, s.chat(t, berth.ChatOptions{}), "true")
	awaitState(t, chat, berth.ServiceStopped)
	tb.Equal(t, "a body, while it is parked", page.do("POST", "/", "posted").body, "posted")

	tb.Check(t, chat.Rewind(t.Context(), 1))
	awaitState(t, chat, berth.ServiceReady)
	tb.Equal(t, "after a rewind", version(page), "1")
	fork := tb.Must(chat.Fork(t.Context(), berth.ForkOptions{Turn: new(2)}))(t)
	tb.Equal(t, "in a fork", version(s.browse(t, fork, berth.PreviewOptions{Port: web.Port})), "2")

	tb.Check(t, s.stop())
	s.start(t)
	page.get("/", "Accept", "text/html").is(t, 503, "the app…", "location.reload")
	tb.Eventually(t, "that page's request has woken it", func() bool { return strings.Contains(page.get("/.berth/status").body, "ready") })
	tb.Equal(t, "after a restart of the server", version(page), "1")
	tb.Equal(t, "its variables are stored in the clear, or shown", s.holds(t, "for-you") || strings.Contains(s.request(t, "GET", "/v1/chats/"+chat.ID+"/services", "").body, "for-you"), false)
}

func TestAServiceMovesWithItsChat(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	chat := c.a.chat(t, berth.ChatOptions{})
	say(t, chat, "SHELL echo 1 > version")
	other := tb.Must(c.b.Chat(t.Context(), chat.ID))(t)
	tb.Must(other.AddService(t.Context(), web))(t)
	page := c.b.browse(t, other, berth.PreviewOptions{Port: web.Port})
	tb.Equal(t, "through another node", page.get("/").header.Get("Version"), "1")
	awaitState(t, other, berth.ServiceReady)
	tb.Check(t, c.a.stop())
	tb.Equal(t, "once its node has gone", page.get("/").header.Get("Version"), "1")
}

func TestNothingButUseKeepsAChatLive(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--idle-time=2s")
	chat := s.chat(t, berth.ChatOptions{Services: []berth.Service{web, {Name: "flaps", Cmd: "sleep", Args: []string{"1.1"}}}})
	put(t, chat, "version", "1")
	page := s.browse(t, chat, berth.PreviewOptions{Port: web.Port})
	tb.Eventually(t, "it answers", func() bool { return page.get("/").status == 200 })
	following, stop := context.WithCancel(t.Context())
	log, feed := io.Pipe()
	followed := make(chan error)
	go func() { followed <- chat.ServiceLog(following, "web", true, feed) }()

	upgrade := []string{"Connection", "Upgrade", "Upgrade", "websocket"}
	socket, stream := page.open("GET", "/", "", upgrade...), page.open("GET", "/events", "")
	defer socket.Body.Close()
	defer stream.Body.Close()
	tb.Equal(t, "they open", []int{socket.StatusCode, stream.StatusCode}, []int{101, 200})
	_, _ = io.ReadAll(socket.Body) // until it is parked
	awaitState(t, chat, berth.ServiceStopped)
	page.get("/", upgrade...).is(t, 503, "parked")
	page.get("/", "Accept", "text/x-vite-ping").is(t, 503, "parked")
	page.get("/.berth/status").is(t, 200, "stopped")

	put(t, chat, "version", "2")
	var seen []byte
	for chunk := make([]byte, 4096); !strings.Contains(string(seen), "serving 2 for-you"); {
		seen = append(seen, chunk[:tb.Must(log.Read(chunk))(t)]...)
	}
	tb.Contains(t, "the log, across parking", string(seen), "serving 1")
	stop()
	_, _ = log.Close(), <-followed
}

func TestManagingServices(t *testing.T) {
	t.Parallel()
	s := configured(t, `agents.app = { cwd = "app", env = { WHO = "chat" }, services = [{ name = "ticks", cmd = "sh", args = ["-c", "trap 'echo bye; exit' TERM; echo $WHO $PWD; sleep 1000 & wait"] }] }`)
	chat := s.chat(t, berth.ChatOptions{Agent: "app"})
	logged := func(want string) {
		tb.Eventually(t, "the log is "+want, func() bool {
			var log strings.Builder
			tb.Check(t, chat.ServiceLog(t.Context(), "ticks", false, &log))
			return log.String() == want
		})
	}
	logged("chat /workspace/app\n")
	tb.Equal(t, "a restart", tb.Must(chat.RestartService(t.Context(), "ticks"))(t).State, berth.ServiceStarting)
	logged("chat /workspace/app\nbye\nchat /workspace/app\n")
	awaitState(t, chat, berth.ServiceReady)
	tb.Check(t, chat.RemoveService(t.Context(), "ticks"))
	tb.Eventually(t, "its processes end", func() bool { return shell(t, chat, "grep -l ^sleep /proc/[0-9]*/cmdline 2>/dev/null || true") == "" })
	refused(t, chat.RemoveService(t.Context(), "ticks"), 404, "service_not_found")
	refused(t, chat.ServiceLog(t.Context(), "ticks", true, io.Discard), 404, "service_not_found")

	tb.Must(chat.AddService(t.Context(), berth.Service{Name: "line", Cmd: "npm run dev", Port: 1}))(t)
	tb.Contains(t, "a line of shell", awaitState(t, chat, berth.ServiceFailed).Error, "go in args")
	for want, service := range map[string]berth.Service{
		"must be a letter": {Name: "a/b", Cmd: "true"}, "is blank": {Name: "a"}, "both have port 1": {Name: "a", Cmd: "true", Port: 1},
		"not a name for": {Name: "a", Cmd: "true", Env: map[string]string{"A=B": ""}},
	} {
		_, err := chat.AddService(t.Context(), service)
		refused(t, err, 422, "invalid_request", want)
	}
}

func TestAServiceEndsWithAllThatItStarted(t *testing.T) {
	t.Parallel()
	eachKind(t, nil, func(t *testing.T, chat *berth.Chat, _ string) {
		// Each child notes its signals, and needs a moment to save. The leader ends at once, as npm does.
		const child = `process.on("SIGTERM", () => setTimeout(() => fs.appendFileSync(process.argv[1], "saved"), 100)); fs.writeFileSync(process.argv[1], ""); setInterval(() => {}, 1e6)`
		tb.Must(chat.AddService(t.Context(), berth.Service{Name: "a", Cmd: "sh", Args: []string{"-c", `setsid -f node -e "$0" daemon; node -e "$0" child & wait`, child}}))(t)
		tb.Eventually(t, "they run", func() bool { return shell(t, chat, "ls") == "child\ndaemon" })
		tb.Check(t, chat.RemoveService(t.Context(), "a"))
		tb.Eventually(t, "they end", func() bool { return shell(t, chat, "grep -l ^node /proc/[0-9]*/cmdline 2>/dev/null || true") == "" })
		tb.Equal(t, "what they have saved", shell(t, chat, "cat child daemon"), "savedsaved")
	})
}

func TestAServiceSaysWhyItIsNotReady(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	chat := s.chat(t, berth.ChatOptions{Env: map[string]string{"SERVER": webServer}})
	shell(t, chat, `echo stray > version; PORT=8000 setsid -f sh -c 'echo $$ > stray; exec node -e "$SERVER"' >/dev/null 2>&1`)
	tb.Eventually(t, "it listens", func() bool { return len(tb.Must(chat.Ports(t.Context()))(t)) == 1 })
	tb.Must(chat.AddService(t.Context(), web))(t)
	tb.Contains(t, "a port that is taken", awaitState(t, chat, berth.ServiceFailed).Error, "Another program has port 8000")

	tb.Must(chat.AddService(t.Context(), berth.Service{Name: "deaf", Cmd: "sleep", Args: []string{"1d"}, Port: 8001}))(t)
	tb.Eventually(t, "one on the wrong port has a hint", func() bool { // The first has given up by then.
		return strings.Contains(s.request(t, "GET", "/v1/chats/"+chat.ID+"/services/deaf/logs", "").body, "open ports are [8000]")
	})
	shell(t, chat, "kill $(cat stray)")
	awaitState(t, chat, berth.ServiceReady)
}

func TestAPreviewWaitsForAReplacement(t *testing.T) {
	t.Parallel()
	s, stubborn := sharedServer(t), web
	stubborn.Cmd, stubborn.Args = "node", []string{"-e", `process.on("SIGTERM", () => {});` + webServer}
	chat := s.chat(t, berth.ChatOptions{})
	page := s.browse(t, chat, berth.PreviewOptions{Port: web.Port})
	for version, service := range []berth.Service{stubborn, web} {
		put(t, chat, "version", fmt.Sprint(version))
		tb.Must(chat.AddService(t.Context(), service))(t)
		tb.Equal(t, "the version", page.get("/").header.Get("Version"), fmt.Sprint(version))
	}
}

func TestTheAgentManagesServices(t *testing.T) {
	t.Parallel()
	everyCLI(t, func(t *testing.T, cli berth.CLI) {
		s, mark := sharedBinary(t), unique()
		chat := s.chat(t, berth.ChatOptions{CLI: cli, Instructions: mark})
		put(t, chat, "version", "1")
		tb.Contains(t, "add", say(t, chat, "MCP berth.add_service "+marshal(web)).Text(), "web is ready")
		tb.Equal(t, "its instructions say so", scriptedModel.Last(mark).Has("use the tool add_service"), true)
		put(t, chat, "version", "2")
		result := say(t, chat, `MCP berth.restart_service {"name":"web"}`)
		tb.Contains(t, "restart", result.Text(), "web is ready")
		tb.Equal(t, "events of that turn", tb.Of[event.ServiceStarting](result.Events), []event.ServiceStarting{{Name: "web"}})
		tb.Contains(t, "log", say(t, chat, `MCP berth.service_log {"name":"web"}`).Text(), "web is ready", "serving 1 for-you")
		tb.Equal(t, "what it serves", s.browse(t, chat, berth.PreviewOptions{Port: web.Port}).get("/").header.Get("Version"), "2")
	})
}

func TestAServiceIsACommand(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	chat := s.chat(t, berth.ChatOptions{Approvals: berth.ApprovalsAlways})
	for _, approved := range []bool{false, true} {
		say(t, chat, `MCP berth.add_service {"name":"a","cmd":"sh","args":["-c","exit 1"],"env":{"A":"b"}}`, func(data event.Data) {
			if call, ok := data.(event.CallRequested); ok {
				tb.Contains(t, "what is asked", string(call.Input), `A=b sh -c 'exit 1'`)
				s.request(t, "POST", "/v1/chats/"+chat.ID+"/calls/"+call.ID, fmt.Sprintf(`{"approved": %t}`, approved)).is(t, 200)
			}
		})
		tb.Equal(t, "it was added", len(tb.Must(chat.Services(t.Context()))(t)) == 1, approved)
	}

	const post = `SHELL curl -s -d '{"name":"add_service","input":{"name":"a","cmd":"true"}}' 127.0.0.47:17470/tools`
	chat = s.chat(t, berth.ChatOptions{Tools: berth.Tools{Services: new(false)}})
	tb.Contains(t, "with the tools off", say(t, chat, post).Text(), "this agent has no tool")
	tb.Equal(t, "its services", tb.Must(chat.Services(t.Context()))(t), []berth.ServiceInfo{})
}

func TestCommandsManageServicesAndPreviews(t *testing.T) {
	t.Parallel()
	s := sharedServer(t)
	chat, term := s.chat(t, berth.ChatOptions{}), terminal{t, []string{"BERTH_URL=" + s.url}}
	run := func(args ...string) string { return term.run("", args...).want(t, 0).stdout }
	starts := func(n int) {
		tb.Eventually(t, "it has started", func() bool { return strings.Count(run("services", "logs", chat.ID, "web"), "/tmp 81 b,c=d\n") == n })
	}
	run("services", "add", chat.ID, "web", "--port=81", "--cwd=/tmp", "--env=A=b,c=d", "--", "sh", "-c", "echo $PWD $PORT $A; exec sleep 1d")
	starts(1)
	run("services", "restart", chat.ID, "web")
	starts(2)
	tb.Contains(t, "the services", run("services", "list", chat.ID), "web   81    starting  sh -c 'echo $PWD $PORT $A; exec sleep 1d'")
	run("services", "remove", chat.ID, "web")
	term.run("", "services", "logs", chat.ID, "web").want(t, 1, `no service "web"`)

	link := run("previews", "create", chat.ID, "--port=81", "--path=/a", "--embed-origin=https://app.test")
	preview := tb.Must(chat.Previews(t.Context()))(t)[0]
	tb.Equal(t, "the preview", []string{link, preview.EmbedOrigins[0]}, []string{preview.URL + "\n", "https://app.test"})
	tb.Contains(t, "the previews", run("previews", "list", chat.ID), preview.ID+"  81  ")
	run("previews", "revoke", chat.ID, preview.ID)
	tb.Equal(t, "once it is revoked", run("previews", "list", chat.ID, "--json"), "")
}
