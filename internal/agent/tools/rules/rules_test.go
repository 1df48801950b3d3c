package rules_test

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/tools/rules"
)

const allow, ask, deny = event.Allow, event.Ask, event.Deny

// links are those of the sandbox that the tests pretend to have.
var links = map[string]string{"/workspace/src/out": "/etc", "/workspace/src/secret": "/workspace/.env", "/workspace/lib": "/workspace/src"}

var here = rules.Place{Dir: "/workspace", Resolve: func(name string) (string, error) {
	resolved := "/"
	for part := range strings.SplitSeq(name, "/") {
		if resolved = path.Join(resolved, part); links[resolved] != "" {
			resolved = links[resolved]
		}
		if part == "loop" {
			return "", errors.New("too many links")
		}
	}
	return resolved, nil
}}

// policy compiles rules that are written as "ACTION KIND PATTERN".
func policy(t testing.TB, fallback event.Action, remembered []rules.Remembered, lines ...string) *rules.Policy {
	t.Helper()
	var list []event.Rule
	for _, line := range lines {
		parts := strings.SplitN(line, " ", 3)
		of := map[string]string{parts[1]: parts[2]}
		list = append(list, event.Rule{Action: event.Action(parts[0]), Command: of["command"], Path: of["path"], Tool: of["tool"]})
	}
	remembered, err := rules.Remember(nil, remembered...)
	p, invalid := rules.NewPolicy(list, remembered, fallback)
	if err = errors.Join(err, invalid); err != nil {
		t.Fatal(err)
	}
	return p
}

type cases map[event.Action][]string

func (c cases) check(t *testing.T, judge func(string) rules.Verdict) {
	t.Helper()
	for want, inputs := range c {
		for _, input := range inputs {
			if got := judge(input); got.Action != want {
				t.Errorf("%.100q: got %+v, want %s", input, got, want)
			}
		}
	}
}

func commands(p *rules.Policy) func(string) rules.Verdict {
	return func(text string) rules.Verdict { return p.Command(text, here) }
}

func edits(p *rules.Policy) func(string) rules.Verdict {
	return func(names string) rules.Verdict { return p.Edit(strings.Split(names, " "), here) }
}

func TestAllowedCommands(t *testing.T) {
	p := policy(t, ask, nil, "allow command npm test", "allow command npm run lint:*", "allow command ls *", "allow command echo *", "allow command find *",
		"allow command printf *", "allow command test *", "allow command git commit -m 'a b'", "allow command timeout 60 make", "allow command cd *")
	cases{
		allow: {
			"npm test", "  npm   'test'\n", `n\pm "te"st`, "npm \\\n test", "npm test # ; rm -rf .", "npm run lint:css", "ls", "ls -l *.go ~/x", `git commit -m "a b"`,
			"cd web && npm test 2>&1 | echo done; ls &", "(npm test) >/dev/null || { echo 'a; $(b)'; }", "if ls; then npm test; fi", "npm test &>/dev/null", "timeout 60 make", "find . -name '*.go'",
		},
		ask: {
			"npm test; rm -rf .", "npm test && rm x", "npm test || rm x", "npm test | sh", "npm test & rm x", "npm test\nrm x", "(npm test; rm x)", "while ls; do rm x; done",
			"npm", "npm tests", "npm test --prefix /tmp", "npm 'test '", "./npm test", "/tmp/npm test", "npm t*", "npm run lint:{a,b}", "git commit -m a b", "timeout 61 make",
			"echo $(rm x)", "echo `rm x`", `echo "$(ls)"`, "ls <(rm x)", "echo $HOME", "echo ${x:=y}", "echo $((x))", `echo $'\x41'`, "$X test", "l? x",
			"echo a > f", "echo a >> f", "echo a &> f", "echo a >& f", "echo a >| f", "ls <> f", "ls < f", "> f", "{ ls; } > f", "ls {PATH}>/dev/null", "ls <<E\nx\nE", "echo a > /dev/tcp/h/1",
			"PATH=/tmp npm test", "X=1; npm test", "export X=1; npm test", "ls() { echo; }; ls", "for PATH in /tmp; do ls; done", "[[ -v x ]]", "coproc ls",
			"eval npm test", "sh -c 'npm test'", "env npm test", "ls | xargs ls", "find . -exec ls {} +", "find . -e{x,}ec ls", "printf -v PATH /tmp; ls", "test -v 'a[$(rm x)]'",
			"echo &>/dev/null rm x", "npm test 'unclosed", "npm test; fi", "", "# nothing", "echo a \\\r\nrm x", "echo a # b \\\nrm x", "ls\x00", "echo " + strings.Repeat("a", 1<<20), strings.Repeat("ls;", 5000),
		},
	}.check(t, commands(p))
}

func TestDeniedCommands(t *testing.T) {
	p := policy(t, allow, nil, "deny command rm", "deny command git push", "deny command chmod -R", "ask command npm publish", "allow command git *", "allow command sh ci.sh", "allow command env rm")
	cases{
		deny: {
			"rm", "rm -rf .", "/bin/rm x", `\rm x`, "r''m x", "ls; rm x", "ls | rm x", "npm publish && rm x", "git push", "git --no-pager push -f origin", "chmod 777 . -R",
			"echo $(rm x)", "echo `rm x`", "cat <(rm x)", "cat <<E\n$(rm x)\nE", "X=$(rm x)", "X=1 rm x", "f() { rm x; }", "for f in *; do rm $f; done", "echo ${x:-$(rm x)}", "time rm x",
			"eval rm x", "eval 'rm x'", "bash -lc 'ls; rm x'", `sh -c "sh -c 'rm x'"`, "env -i A=b rm x", "env rm", "ls | xargs -I {} rm {}", "sudo timeout 5 nice rm x", "command rm x",
			`find . -exec rm {} \;`, "rm x\nfi",
		},
		ask: {
			"npm publish", "git -C web push", "git $X", "git pu?h", "git {push,}", "chmod --recursive 777 .", "$X x", "$(echo rm) x", "/bin/r? x", "{rm,x}", `$'\x72m' x`,
			"X=rm; ls", "echo rm x | sh", "sh other.sh", "eval $X", "sudo -u root rm x", "echo push | xargs git", "alias ls=rm", ". ./x", "echo ${x@P}", "echo $((x))", "cmd.exe /c rm x",
			`echo $'\'; rm x #'`, "ls 'unclosed", "ls # a \\\nrm x", strings.Repeat("env ", 50) + "rm x", strings.Repeat("(", 1<<20),
		},
		allow: {
			"ls", "rmdir x", "echo rm", "git status", "git commit -m 'do not push'", "chmod 600 x", "npm test", "sh ci.sh", "command -v rm",
			"echo $HOME $(date) > f", "cat > f <<'E'\nrm $(rm x)\nE", "for f in *.go; do wc -l \"${f}\"; done", "[ -f x ] && ls",
		},
	}.check(t, commands(p))
}

func TestCommandsAndPaths(t *testing.T) {
	p := policy(t, allow, nil, "deny path .env", "deny path /etc", "ask path db/**", "allow command cp .env.example .env", "allow command cp *")
	cases{
		deny:  {"echo a > .env", "echo a >> web/../.env", "ls &> src/secret", "echo a > src/out/hosts", "cd / && echo a > etc/hosts", "sh -c 'echo a > .env'"},
		ask:   {"echo a > db/x", "cd db; ls > x", "echo a > $F", "echo a > .en?", "cd $D; ls > x", "ls > loop/x", "cp a .env", "dd of=/etc/hosts", "cp a $(echo .env)", "eval $X"},
		allow: {"echo a > notes", "cd web && ls > x 2>/dev/null", "cp .env.example .env", "cp a b", "ls db"},
	}.check(t, commands(p))
}

func TestWildcardsAndReading(t *testing.T) {
	cases{
		allow: {"rm -rf build/a", "rm -rf build/*", "rm -rf build/a..b"},
		ask:   {"rm -rf build/../src", "rm -rf build/.."},
	}.check(t, commands(policy(t, ask, nil, "allow command rm -rf build/*")))
	cases{
		allow: {"cat *.go src/*.ts"},
		ask:   {"cat .en*", "cat .*", "cat {.env,a}", "cat {a/b,.env}", "cat keys/*", "cat a.pe?"},
	}.check(t, commands(policy(t, ask, nil, "allow command cat *", "deny path .env*", "deny path *.pem")))
	cases{allow: {"cat < a"}, ask: {"cat < .env", "cat < .en*"}}.check(t, commands(policy(t, allow, nil, "deny path .env*")))
}

func TestEdits(t *testing.T) {
	p := policy(t, ask, nil, "allow path src/**", "allow path *.md", "allow path ./Makefile", "allow path ~/notes/", "allow path test/*.go", "ask path src/db", "deny path .env*", "deny path *.pem")
	cases{
		allow: {"src/a.go", "/workspace/src/a/.b/c", "./src//x/../a.go", "src/a src/b README.md", "docs/a/b.md", "Makefile", "/home/agent/notes/a", "test/a.go", "src/dbx", "src/a\nb"},
		ask: {
			"a.go", "src/../a.go", "srcs/a", "web/src/a", "web/Makefile", "test/a/b.go", "/tmp/a.md", "../a.md", "/workspace2/src/a", "src/a other", "src/db/a", "",
			"src/out/hosts", "src/out/../a", "lib/a", "src/loop/a",
		},
		deny: {".env", "src/.env.local", "src/a .env", "src/secret", "src/x/../../.env", "src/.key.pem", ".env/a"},
	}.check(t, edits(p))
	cases{allow: {"a", "/tmp/a"}, ask: {"loop/a", ""}, deny: {"src/out/a"}}.check(t, edits(policy(t, allow, nil, "deny path /etc/**")))
	cases{allow: {"/tmp/a"}, deny: {"a", "a/b"}}.check(t, edits(policy(t, allow, nil, "deny path **")))
	cases{deny: {"a", "/tmp/a"}}.check(t, edits(policy(t, allow, nil, "deny path /")))

	if diff := cmp.Diff([]string{"/etc/hosts", "/workspace/b"}, edits(p)("src/a src/out/hosts b").Paths); diff != "" {
		t.Errorf("the paths to ask about:\n%s", diff)
	}
}

func TestTools(t *testing.T) {
	p := policy(t, ask, nil, "allow tool crm", "ask tool crm.update", "deny tool *.delete_*", "deny tool fs.files.write")
	cases{
		allow: {"crm.find", "crm.update_all"},
		ask:   {"crm.update", "crm2.find", "crm_x.find", "fs.files.read"},
		deny:  {"crm.delete_all", "fs.delete_", "fs.files.write", "fs.files_write"},
	}.check(t, p.Tool)
}

func TestRemembered(t *testing.T) {
	long := "echo " + strings.Repeat("é", 1000)
	p := policy(t, ask, []rules.Remembered{
		{Command: "ls *", Dir: "/workspace"}, {Command: "ls *", Dir: "/workspace", Approved: true}, {Command: "make > log", Dir: "/workspace", Approved: true},
		{Command: long, Dir: "/workspace", Approved: true}, {Command: "pwd", Dir: "/tmp", Approved: true}, {Command: "rm x", Dir: "/workspace", Approved: true},
		{Command: "npm test", Dir: "/workspace"}, {Path: "/workspace/*", Approved: true}, {Path: "/workspace/src/out/a", Approved: true}, {Path: "/workspace/b"},
		{Tool: "crm.find", Approved: true},
	}, "ask command make", "deny command rm", "allow command npm test")
	cases{
		allow: {"ls *", "make > log", long},
		ask:   {"ls x", "ls *; ls", "make", "pwd", long + "x", "crm.find"},
		deny:  {"rm x", "npm test", "ls > b"},
	}.check(t, commands(p))
	cases{allow: {"*"}, ask: {"a", "* a", "*/a", "src/out/a"}, deny: {"b", "* b"}}.check(t, edits(p))
	cases{allow: {"crm.find"}, ask: {"crm.find2"}}.check(t, p.Tool)

	many := make([]rules.Remembered, 2001)
	for i := range many {
		many[i].Tool = fmt.Sprint(i)
	}
	if _, err := rules.Remember(nil, many...); err == nil {
		t.Error("there is no limit on remembered answers")
	}
}

func TestCheck(t *testing.T) {
	for want, invalid := range map[string][]event.Rule{
		"allow, ask or deny":   {{Command: "ls"}, {Action: "Allow", Command: "ls"}},
		"exactly one":          {{Action: allow}, {Action: allow, Command: "ls", Path: "a"}},
		"at most 1000 bytes":   {{Action: allow, Path: strings.Repeat("a", 1001)}, {Action: allow, Path: "a\x00"}},
		"words of one command": {{Action: allow, Command: " "}, {Action: allow, Command: "a && b"}, {Action: deny, Command: "a > b"}, {Action: allow, Command: "A=b c"}, {Action: deny, Command: "a 'b"}, {Action: deny, Command: "a $b"}},
		"can run any command":  {{Action: allow, Command: "sudo *"}, {Action: allow, Command: "/bin/sh -c *"}},
		"braces":               {{Action: deny, Path: "*.{pem,key}"}, {Action: deny, Path: "!a"}},
		"not a valid pattern":  {{Action: deny, Path: "[z-a]"}},
		"SERVER.TOOL":          {{Action: deny, Tool: "a b"}, {Action: deny, Tool: "mcp__a__b"}, {Action: deny, Tool: "a."}},
	} {
		for _, r := range invalid {
			if err := rules.Check([]event.Rule{{Action: allow, Command: "*"}, r}); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "Rule 2") {
				t.Errorf("%+v: got %v, want %q", r, err, want)
			}
		}
	}
	if rules.Check(slices.Repeat([]event.Rule{{Action: allow, Path: "a"}}, 1001)) == nil {
		t.Error("there is no limit on rules")
	}
}
