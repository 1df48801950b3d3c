package e2e

import (
	"crypto/ed25519"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/storage/fs/layer"
	tb "github.com/berth/berth/internal/testbed"
)

// onBothKernels runs a test with the settings for the default runtime, and for gVisor.
func onBothKernels(t *testing.T, test func(t *testing.T, runtime string)) {
	t.Parallel()
	t.Run("namespaces", func(t *testing.T) {
		t.Parallel()
		test(t, "--runtime=namespaces")
	})
	t.Run("runsc", func(t *testing.T) {
		tb.NotQuick(t, "gVisor is slow")
		tb.NeedOCI(t, "runsc")
		t.Parallel()
		test(t, "--runtime=runsc")
	})
}

// greetOverSSH serves SSH on loopback, to anyone. It answers each command with its text, and returns its port.
func greetOverSSH(t *testing.T) string {
	ln := tb.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	_, key, _ := ed25519.GenerateKey(nil)
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(tb.Must(ssh.NewSignerFromKey(key))(t))
	var serving sync.WaitGroup
	t.Cleanup(func() { _ = ln.Close(); serving.Wait() })
	serving.Go(func() {
		for conn, err := ln.Accept(); err == nil; conn, err = ln.Accept() {
			_, channels, _, err := ssh.NewServerConn(conn, config)
			if err != nil {
				continue
			}
			for offer := range channels {
				channel, requests, _ := offer.Accept()
				for request := range requests {
					if _ = request.Reply(true, nil); request.Type == "exec" {
						fmt.Fprintf(channel, "ran %s\n", request.Payload[4:])
						_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
						_ = channel.Close()
					}
				}
			}
		}
	})
	return port(ln)
}

func port(ln net.Listener) string { return fmt.Sprint(ln.Addr().(*net.TCPAddr).Port) }

func TestProgramsThatKnowNoProxy(t *testing.T) {
	onBothKernels(t, func(t *testing.T, runtime string) {
		web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "from the host") }))
		defer web.Close()
		address, sshPort := strings.Replace(web.URL, "127.0.0.1", egress.HostName, 1), greetOverSSH(t)
		late, received := tb.Must(net.Listen("tcp", "127.0.0.1:0"))(t), make(chan string, 1)
		defer late.Close()
		go func() {
			if conn, err := late.Accept(); err == nil {
				_ = conn.(*net.TCPConn).CloseWrite()
				text, _ := io.ReadAll(conn)
				received <- string(text)
				_ = conn.Close()
			}
		}()
		allowed := berth.Network{egress.HostName + ":" + port(web.Listener), egress.HostName + ":" + sshPort, egress.HostName + ":" + port(late)}
		s := configured(t, "network.default = "+marshal(allowed), runtime)
		chat := s.chat(t, berth.ChatOptions{})
		const fetch = `node -e 'fetch(process.argv[1]).then(r => r.text()).then(console.log, e => console.log(e.cause.code))' `
		tb.Equal(t, "node", shell(t, chat, "env -u NODE_USE_ENV_PROXY "+fetch+address), "from the host")
		t.Run("ssh", func(t *testing.T) {
			needs(t, "ssh", "command -v ssh")
			tb.Contains(t, "its output", shell(t, chat, "ssh -p "+sshPort+" git@"+egress.HostName+" hello"), "ran hello")
		})

		tb.Contains(t, "after the server's end has closed", shell(t, chat, `node -e 'const c = net.connect({host: "`+egress.HostName+`", port: `+port(late)+`, allowHalfOpen: true})
			c.resume().on("end", () => c.end("still sent"))'`)+<-received, "still sent")

		const direct = `direct() { curl -sS --noproxy '*' "$@" >/dev/null 2>&1 && echo exit 0 || echo exit $?; }; `
		result := say(t, chat, "SHELL "+direct+"direct elsewhere.invalid; direct "+egress.HostName+":9; direct 192.0.2.1:81")
		tb.Contains(t, "the refusals", result.Text(), "exit 6")
		tb.Equal(t, "any that got through", strings.Contains(result.Text(), "exit 0"), false)
		tb.Contains(t, "their notices", result.notices(), "allow elsewhere.invalid.", "allow "+egress.HostName+":9.", "allow 192.0.2.1:81.")
		tb.Contains(t, "the audit log", s.request(t, "GET", "/v1/audit", "").body, "elsewhere.invalid")

		tb.Must(chat.Update(t.Context(), berth.ChatPatch{Network: berth.Network{berth.NetworkNone}}))(t)
		tb.Equal(t, "a name, under none", shell(t, chat, direct+"direct "+address), "exit 6")
		reset := shell(t, chat, direct+"direct 28.0.0.1:"+port(web.Listener)) // curl may see that as it connects, sends or receives.
		tb.Contains(t, "its earlier address", "exit 7, exit 52, exit 55, exit 56,", reset+",")

		const serve = `node -e 'require("http").createServer((_, r) => r.end("mine ")).listen(8000, "0.0.0.0", () => console.log("up"))'`
		tb.Equal(t, "its own addresses", shell(t, chat, "read < <("+serve+`); echo 127.0.0.1 app.test >> /etc/hosts
			for host in 0.0.0.0 $(uname -n) 127.0.0.2 app.localhost app.test; do curl -sS http://$host:8000/; done; curl -sSp http://app.test:8000/`),
			"mine mine mine mine mine mine")
		tb.Equal(t, "the ports that it shows", tb.Must(chat.Ports(t.Context()))(t), []int{8000})
	})
}

func TestChangingUser(t *testing.T) {
	onBothKernels(t, func(t *testing.T, runtime string) {
		if layer.HostFormat() != layer.Shifted {
			t.Skip("only a root server's sandboxes have other users")
		}
		chat := newServer(t, runtime).chat(t, berth.ChatOptions{})
		for script, want := range map[string]string{
			"su nobody -s /bin/sh -c 'id -un'":                        "nobody",
			"sudo -EHn --user=nobody -- sh -c 'echo $(id -un) $HOME'": "nobody /nonexistent",
			"sudo -u '#1234' -g nogroup sh -c 'echo $(id -u; id -g)'": "1234 65534",
			"sudo A='b c' printenv A https_proxy | cut -c1-4":         "b c\nhttp",
			"echo text | sudo tee /etc/note; sudo -v; sudo -k":        "text",
			"sudo -i echo 'a  b' '$PWD'; echo pwd | sudo -s":          "a  b /home/agent\n/workspace",
			"sudo sh -c 'exit 7' || echo $?":                          "7",
			"env -i PATH=/usr/bin sudo id -u":                         "0",
			"sudo -u nobody sudo id 2>&1 | cut -d, -f1":               "berth: sudo: only root can change user in this sandbox",
			"useradd -m guest && su - guest -c pwd":                   "/home/guest",
		} {
			tb.Equal(t, script, shell(t, chat, script), want)
		}
	})
}

func TestOrdinaryUsersSandboxSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	chat := ordinaryUsersServer(t).chat(t, berth.ChatOptions{})
	tb.Equal(t, "as root", shell(t, chat, "sudo id -u; su -c 'id -u'; getent hosts a.localhost | cut -d' ' -f1"), "0\n0\n127.0.0.1")
	scripts := []string{"sudo -u nobody id", "su nobody -s /bin/sh -c id"}
	if _, err := exec.LookPath("apt-get"); err == nil {
		scripts = append(scripts, "sudo apt-get install -y jq")
	}
	for _, script := range scripts {
		tb.Contains(t, script, shell(t, chat, "! "+script), "runs as an ordinary user")
	}
	tb.Contains(t, "a direct connection", say(t, chat, "SHELL cat < /dev/tcp/192.0.2.1/81").notices(), "192.0.2.1:81")
}
