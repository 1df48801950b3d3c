package e2e

import (
	"bytes"
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

func TestObservation(t *testing.T) {
	t.Parallel()
	s := newBinary(t, "--verbose", "--shutdown-grace=1m")
	tb.Equal(t, "readiness", s.request(t, "GET", "/readyz", "").status, 200)
	missing := s.request(t, "GET", "/v1/chats/none", "", "X-Request-Id", "from-the-proxy")
	tb.Equal(t, "a chosen id", missing.header.Get("X-Request-Id"), "from-the-proxy")
	tb.Contains(t, "an id that is no id", s.request(t, "GET", "/healthz", "", "X-Request-Id", `a "b"`).header.Get("X-Request-Id"), "req_")

	chat := s.chat(t, berth.ChatOptions{ID: "guarded", CLI: berth.Codex, Approvals: berth.ApprovalsAlways})
	for _, approved := range []bool{true, false} {
		say(t, chat, fmt.Sprint("SHELL touch ", approved), func(data event.Data) {
			if call, ok := data.(event.CallRequested); ok {
				tb.Must(chat.Answer(t.Context(), call.ID, event.Answer{Approved: &approved}))(t)
			}
		})
	}
	log := s.audited(t, "")
	tb.Contains(t, "the first entry", log[0], "admin approval.granted guarded command", "touch true")
	tb.Contains(t, "the second", log[1], "admin approval.denied guarded command", "touch false")
	page := s.request(t, "GET", "/v1/audit?limit=1", "").lines(t)[0]
	tb.Contains(t, "the second page", s.request(t, "GET", fmt.Sprint("/v1/audit?limit=1&cursor=", page["next"]), "").body, "approval.granted")

	var metrics string
	tb.Eventually(t, "both turns are counted", func() bool {
		metrics = s.request(t, "GET", "/metrics", "").body
		return strings.Contains(metrics, `berth_first_text_seconds_count{cli="codex"} 2`)
	})
	tb.Contains(t, "the metrics", metrics, `berth_turns_total{cli="codex",status="completed",code=""} 2`, `berth_tokens_total{provider="openai",kind="input"} 400`,
		`berth_refusals_total{code="chat_not_found"} 1`, "berth_sandboxes_live 1", "berth_sandboxes_waiting 0", "berth_pool_ready 0", "berth_disk_free_bytes ",
		"# TYPE berth_first_text_seconds histogram", "go_goroutines ")
	tb.Contains(t, "the log", s.log(), "id=from-the-proxy", "request=req_")

	say(t, chat, "SLOW 20", once[event.TextDelta](func() {
		s.stopping(t)
		tb.Equal(t, "its health meanwhile", s.request(t, "GET", "/healthz", "").status, 200)
	}))
}

func TestRequestLimits(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--client-timeout=500ms")
	chat := s.chat(t, berth.ChatOptions{ID: "c"})
	deep := `{"a":` + strings.Repeat("[", 128) + strings.Repeat("]", 128) + "}"
	for _, path := range []string{"/v1/chats", "/v1/chats/c/exec", "/v1/ai/chat", "/agent-api/run", "/agent-api/relay", vercel} {
		tb.Contains(t, path, s.request(t, "POST", path, deep).body, "nested deeper than the limit of 128")
	}
	tb.Equal(t, "brackets in text", s.request(t, "PATCH", "/v1/chats/c", marshal(object{"instructions": `\"` + deep})).status, 200)
	tb.Equal(t, "large headers", s.request(t, "GET", "/healthz", "", "X-Large", strings.Repeat("a", 100<<10)).status, 431)

	dial := func(request string) net.Conn {
		conn := tb.Must(net.Dial("tcp", strings.TrimPrefix(s.url, "http://")))(t)
		t.Cleanup(func() { _ = conn.Close() })
		tb.Check(t, conn.SetDeadline(time.Now().Add(25*time.Second)))
		tb.Must(io.WriteString(conn, request))(t)
		return conn
	}
	const key, stalled = " HTTP/1.1\r\nHost: h\r\nAuthorization: " + adminKey + "\r\n", "Content-Length: 100\r\n\r\n{"
	for request, status := range map[string]string{
		"POST /v1/chats" + key + stalled: "400", "POST /v1/chats/c/exec" + key + stalled: "400", "PUT /v1/chats/c/files/a" + key + stalled: "400",
		"POST /v1/chats HTTP/1.1\r\nHost: h\r\n" + stalled: "401",
	} {
		answer := tb.Must(io.ReadAll(dial(request)))(t) // which ends, as the server hangs up
		tb.Contains(t, request, string(answer), status)
	}

	tb.Must(io.ReadAll(dial("GET /openapi.json HTTP/1.1\r\nHost: h\r\n" + stalled)))(t) // a long reply, which is flushed early

	// A client that takes no output loses its command.
	marker := tb.Marker()
	command := marshal(berth.Command{Cmd: "sh", Args: []string{"-c", "sleep " + marker + " & until grep -q sleep /proc/$!/comm; do :; done; yes"}})
	output := dial(fmt.Sprintf("POST /v1/chats/c/exec%sContent-Length: %d\r\n\r\n%s", key, len(command), command))
	tb.Must(io.CopyN(io.Discard, output, 2000))(t) // That is past the headers, so the sleeper runs.
	tb.Eventually(t, "it has been ended", func() bool { return tb.Sleepers(marker) == 0 })
	tb.Equal(t, "a command that is only quiet", shell(t, chat, "sleep 1.2; echo done"), "done")
}

// writeCertificate writes a new one for 127.0.0.1, and returns an HTTP/2 client that trusts it alone.
func writeCertificate(t *testing.T, dir string) *http.Client {
	key := tb.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: tb.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))(t)})
	tb.Check(t, os.WriteFile(dir+"/cert.pem", cert, 0o600))
	tb.Check(t, os.WriteFile(dir+"/key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: tb.Must(x509.MarshalPKCS8PrivateKey(key))(t)}), 0o600))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(cert)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

// checkStreams checks that events arrive while their turn runs, and that a quiet stream stays open.
func checkStreams(t *testing.T, client *berth.Client) {
	chat := tb.Must(client.NewChat(t.Context(), berth.ChatOptions{}))(t)
	cut := try(t, chat, "SLOW 1000", once[event.TextDelta](func() { tb.Check(t, chat.Cancel(t.Context())) }))
	tb.Equal(t, "a turn that was cancelled at its first word", cut.Status, event.Cancelled)
	artifact := tb.Only[event.Artifact](t, say(t, chat, "SHELL sleep 2; mkdir artifacts; echo hello > artifacts/a").Events)
	resp, err := cmp.Or(client.HTTPClient, http.DefaultClient).Get(artifact.URL)
	tb.Check(t, err)
	defer resp.Body.Close()
	tb.Equal(t, "the artifact", string(tb.Must(io.ReadAll(resp.Body))(t)), "hello\n")
	tb.Check(t, chat.WriteFile(t.Context(), "large", bytes.NewReader(make([]byte, 3<<20))))
	terminal := tb.Must(chat.Terminal(t.Context(), 80, 24))(t)
	defer terminal.Close()
	await(t, terminal, "# ")
	var size bytes.Buffer
	tb.Must(chat.Exec(t.Context(), berth.Command{Cmd: "sh", Args: []string{"-c", "cat - large | wc -c"}}, berth.Stdio{Stdin: bytes.NewReader(make([]byte, 1<<20)), Stdout: &size}))(t)
	tb.Equal(t, "the input and the file", size.String(), "4194304\n")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	secure := writeCertificate(t, dir)
	s := newServer(t, "--tls-cert="+dir+"/cert.pem", "--tls-key="+dir+"/key.pem", "--client-timeout=1s")
	tb.Contains(t, "its address", s.url, "https://")
	s.HTTPClient = secure
	checkStreams(t, s.Client)
	s.HTTPClient = writeCertificate(t, dir)
	tb.Must(s.Server(t.Context()))(t)

	local := exec.Command(tb.Binary(t), "chats", "--data-dir", s.dir)
	local.Env = environ()
	tb.Contains(t, "a local command", string(tb.Must(local.CombinedOutput())(t)), "codex")
}

// The location block is the one in the manual.
func TestBehindNginx(t *testing.T) {
	t.Parallel()
	nginx, err := exec.LookPath("nginx")
	if err != nil {
		t.Skip("nginx is not installed")
	}
	ln := tb.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	address, dir := ln.Addr().String(), t.TempDir()
	s := newServer(t, "--keep-alive=200ms", "--public-url=http://"+address)
	location := regexp.MustCompile("(?s)```nginx\n(.*?)```").FindStringSubmatch(string(tb.Must(os.ReadFile("../docs/operation.md"))(t)))[1]
	var temp string
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		temp += fmt.Sprintf("%s_temp_path %s; ", kind, kind)
	}
	config := fmt.Sprintf("daemon off; master_process off; pid pid; events {} http { access_log off; %s proxy_read_timeout 1500ms; server { listen %s; %s } }",
		temp, address, strings.ReplaceAll(location, berth.DefaultURL, s.url))
	tb.Check(t, os.WriteFile(dir+"/nginx.conf", []byte(config), 0o600))
	cmd := exec.CommandContext(t.Context(), nginx, "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	cmd.Stderr = t.Output()
	tb.Check(t, cmp.Or(ln.Close(), cmd.Start()))
	t.Cleanup(func() { _ = cmd.Wait() })

	client := berth.NewClient("http://"+address, adminKey)
	tb.Eventually(t, "nginx answers", func() bool { _, err := client.Server(t.Context()); return err == nil })
	checkStreams(t, client)
}
