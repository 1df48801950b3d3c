package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

func TestNoSecretEntersASandbox(t *testing.T) {
	t.Parallel()
	secrets := []string{adminKey, openAIKey, googleKey, anthropicKey, unrelated}
	headers := map[berth.CLI][2]string{
		berth.Codex: {"Authorization", "Bearer " + openAIKey}, berth.Gemini: {"X-Goog-Api-Key", googleKey}, berth.Claude: {"X-Api-Key", anthropicKey},
	}
	everyCLI(t, func(t *testing.T, cli berth.CLI) {
		s := sharedBinary(t)
		chat := s.chat(t, berth.ChatOptions{CLI: cli})
		mark := unique()
		result := say(t, chat, "SHELL env # "+mark)
		tb.Contains(t, "the command's variables", result.Text(), "HOME=/home/agent")
		tb.Equal(t, "the key at the model", scriptedModel.Last(mark).Header.Get(headers[cli][0]), headers[cli][1])

		for what, text := range map[string]string{
			"processes": shell(t, chat, "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null || true"),
			"events":    s.request(t, "GET", "/v1/chats/"+chat.ID+"/events", "").body,
			"the log":   s.log(),
		} {
			for _, secret := range secrets {
				if strings.Contains(text, secret) {
					t.Errorf("%s is in %s", secret, what)
				}
			}
		}
		if strings.Contains(s.log(), mark) {
			t.Error("the prompt is in the log")
		}
		const search = "grep -rlsF -D skip -e '%s' /etc /home /run /tmp /var /workspace --exclude=berth --exclude-dir=programs || true"
		tb.Equal(t, "files with a secret", shell(t, chat, fmt.Sprintf(search, strings.Join(secrets, "' -e '"))), "")
		tb.Contains(t, "files with the prompt", shell(t, chat, fmt.Sprintf(search, mark)), "/home/agent/")
	})
}

func TestModelNeedsATurn(t *testing.T) {
	t.Parallel()
	chat := sharedServer(t).chat(t, berth.ChatOptions{})
	const call = `node -e 'fetch("http://127.0.0.47:17470%s", {method: "POST", body: "{}"}).then(r => console.log("status", r.status))'`
	tb.Equal(t, "between turns", shell(t, chat, fmt.Sprintf(call, "/anthropic/v1/messages")), "status 403")
	for _, route := range []string{"/anthropic/v1/files", "/openai/v1/responses"} {
		tb.Contains(t, route, say(t, chat, "SHELL "+fmt.Sprintf(call, route)).Text(), "status 404")
	}
}

func TestDefaultSnapshot(t *testing.T) {
	t.Parallel()
	chat := sharedBinary(t).chat(t, berth.ChatOptions{SnapshotID: "default"})
	tb.Contains(t, "versions", shell(t, chat, "codex --version; gemini --version; claude --version"), "0.177.3", "0.72.0", "2.1.358")
	shell(t, chat, "ls ~/.codex/config.toml /home/vercel-sandbox/.gemini/settings.json ~/.claude/settings.json; test ! -e /.agent-metadata.json")
	tb.Equal(t, "hidden directories", shell(t, chat, "find /usr/etc /usr/local/etc -mindepth 1"), "")
	tb.Equal(t, "a login shell", shell(t, chat, "bash -lc 'command -v codex; touch /usr/local/bin/mine'"), "/opt/berth/bin/codex")
	tb.Equal(t, "passwords", shell(t, chat, "cut -d: -f2 /etc/shadow | sort -u"), "*")
	tb.Equal(t, "name servers", shell(t, chat, "grep ^nameserver /etc/resolv.conf"), "nameserver 127.0.0.47")

	listed := regexp.MustCompile(`^/(etc/(alternatives/|apt/(sources|trusted|keyrings|mirrors|preferences|apt.conf.d/50berth)|ld\.so\.|java-|ssl/certs/|pki/|ca-certificates/|` +
		`pam.d/common-|(passwd|group|shadow|shells|environment|default/locale|chromium.d/berth|hosts|hostname|resolv.conf|nsswitch.conf|profile)$)|home/agent/|tmp/)`)
	packaged, _ := os.ReadFile("/var/lib/dpkg/status") // which has the hash of each config file as Debian ships it
	for line := range strings.Lines(shell(t, chat, "find / -xdev -path /opt/berth -prune -o -path /var/lib/dpkg -prune -o -type f -exec md5sum {} +")) {
		hash, path, _ := strings.Cut(strings.TrimSpace(line), "  ")
		if !listed.MatchString(path) && !strings.Contains(string(packaged), " "+path+" "+hash) {
			t.Errorf("the snapshot has %s", path)
		}
	}
}

func TestHostPrograms(t *testing.T) {
	t.Parallel()
	chat := sharedServer(t).chat(t, berth.ChatOptions{})
	for program, script := range map[string]string{
		"git":     "git init -q repo; cd repo; git commit -q --allow-empty -m 42; git log --format=%s",
		"python3": "python3 -c 'import ssl, sqlite3; print(6 * 7)'",
		"awk":     "awk 'BEGIN { print 6 * 7 }'",
		"cc":      `echo 'int puts(const char *); int main() { puts("42"); }' | cc -xc - && ./a.out`,
	} {
		t.Run(program, func(t *testing.T) {
			if _, err := os.Stat("/usr/bin/" + program); err != nil {
				t.Skipf("the host has no /usr/bin/%s to share", program)
			}
			tb.Equal(t, "output", shell(t, chat, script), "42")
		})
	}
}

func TestNothingIsLeftBehind(t *testing.T) {
	t.Parallel()
	count := rounds(10, 100)
	s := newBinary(t, "--max-live=100")
	// Sockets to clients come and go, and so do the database's connections.
	descriptors := func() (n int) {
		for _, fd := range tb.Must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", s.cmd.Process.Pid)))(t) {
			tcp := tb.Must(os.ReadFile("/proc/net/tcp"))(t)
			target, _ := os.Readlink(fd)
			inode := strings.Trim(strings.TrimPrefix(target, "socket:"), "[]")
			if !strings.Contains(target, ".db") && !strings.Contains(string(tcp), " "+inode+" ") {
				n++
			}
		}
		return n
	}
	before, marker := descriptors(), tb.Marker()
	populate := func() (chats []*berth.Chat) {
		for range count {
			chat := s.chat(t, berth.ChatOptions{})
			shell(t, chat, "(trap '' TERM HUP; setsid sleep "+marker+" &) >/dev/null 2>&1")
			chats = append(chats, chat)
		}
		tb.Eventually(t, "all run", func() bool { return tb.Sleepers(marker) == count })
		return chats
	}
	noMounts := func() {
		for _, path := range tb.Must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/mountinfo", s.cmd.Process.Pid)))(t) {
			if mounts, _ := os.ReadFile(path); strings.Contains(string(mounts), s.dir) {
				t.Errorf("%s has a sandbox's mounts", path)
			}
		}
	}

	for _, chat := range populate() {
		tb.Check(t, chat.Delete(t.Context()))
	}
	tb.Equal(t, "processes after delete", tb.Sleepers(marker)+len(s.children(t)), 0)
	noMounts()
	tb.Eventually(t, "the descriptors and files are gone", func() bool {
		return descriptors() <= before && s.entries(t, "sandboxes")+s.entries(t, "trash") == 0
	})

	populate()
	s.kill()
	tb.Eventually(t, "the processes have died with the server", func() bool { return tb.Sleepers(marker) == 0 })
	s.start(t)
	noMounts()
	tb.Equal(t, "processes after a restart", len(s.children(t)), 0)
}

func TestRefusesToRunUnconfined(t *testing.T) {
	t.Parallel()
	needBinary(t)
	// Inside a user namespace of our own, we may forbid further ones.
	cmd := exec.Command("unshare", "--user", "--map-root-user", "sh", "-c",
		`echo 0 > /proc/sys/user/max_user_namespaces; "$0" doctor; echo "doctor: $?"; "$0" serve --listen 127.0.0.1:0; echo "serve: $?"`, tb.Binary(t))
	cmd.Env = environ("BERTH_DATA_DIR=" + tb.TempDir(t))
	out := string(tb.Must(cmd.CombinedOutput())(t))
	tb.Contains(t, "output", out, "FAIL  Sandbox", "doctor: 1", "serve: 1")
	tb.Equal(t, "remedies", strings.Count(out, "sudo sysctl -w user.max_user_namespaces=15000"), 2)
}

// An ordinary user's run of the tests covers this throughout, so it is root that needs it.
func TestAsOrdinaryUser(t *testing.T) {
	t.Parallel()
	s := ordinaryUsersServer(t)
	for _, cli := range allCLIs {
		chat := s.chat(t, berth.ChatOptions{CLI: cli})
		result := say(t, chat, "SHELL mkdir -p locked/in; chmod 0 locked; node -p '6 * 7'")
		tb.Contains(t, string(cli), tb.Only[event.ToolFinished](t, result.Events).Output, "42")
		tb.Check(t, chat.Delete(t.Context()))
	}
	tb.Eventually(t, "the trash is empty", func() bool { return s.entries(t, "trash") == 0 })
}

func TestPrivateFilesOfTheHostsUsr(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("it needs a root server")
	}
	t.Parallel()
	for _, runtime := range []string{"namespaces", "crun", "runsc --platform=ptrace"} {
		t.Run(runtime, func(t *testing.T) {
			if program := strings.Fields(runtime)[0]; program != "namespaces" {
				tb.NeedOCI(t, program)
			}
			t.Parallel()
			s := newBinary(t, "--runtime="+runtime)
			dir := "/usr/local/src/berth-test-" + unique()
			if err := os.Mkdir(dir, 0o755); err != nil {
				t.Skip("it needs to make files in the host's /usr: ", err)
			}
			t.Cleanup(func() { tb.Check(t, os.RemoveAll(dir)) })
			onHost(t, "sh", "-ec", `cd $0; chmod 755 .; mkdir -m 700 closed; for f in open owner group closed/inside; do echo $f > $f; chmod 644 $f; done
				chmod 600 owner; chmod 640 group; chown 1:2 group`, dir)
			chat := s.chat(t, berth.ChatOptions{})
			tb.Equal(t, "what can be read", shell(t, chat, "cd "+dir+`; set +e; exec 2>/dev/null
				chmod 777 closed owner group; ln owner linked; mv group moved; cat open owner group linked moved closed/inside; ls closed; true`), "open")
		})
	}
}
