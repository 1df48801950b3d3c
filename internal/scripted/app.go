package scripted

import (
	"embed"
	"encoding/json"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// appBuilder, in a chat's instructions, makes each message with no keyword an APP, so that it can be tried in plain words.
const appBuilder = "You build web apps"

const (
	// probe finds out whether there is an app, and whether its dev server runs.
	probe = `test -f package.json; echo "app=$?"; bash -c ': </dev/tcp/localhost/3000' 2>/dev/null; echo "server=$?"`
	// install may outlast a CLI's wait for a command. It is then run again, and the lock has it wait for the first.
	install    = `flock . npm install --no-audit --no-fund; echo "exit=$?"`
	maxWaits   = 20
	devService = `{"name": "dev", "cmd": "npm", "args": ["run", "dev"], "port": 3000}`
)

// templates has the files of a new app, in common and in its framework's folder, and the parts that can be added to it.
//
//go:embed all:app
var templates embed.FS

var (
	wantsNext = regexp.MustCompile(`(?i)\bnext\.?js\b`)
	exitCode  = regexp.MustCompile(`exit=(\d+)`)
)

// app changes the workspace's app as the words ask. It first makes one if there is none, and sees that its dev server runs.
func app(words string, outputs []string) reply {
	if len(outputs) == 0 {
		return reply{thought: "**Planning** See what is there, and then change it.", call: &call{command: probe}}
	}
	isNew, serving := !strings.Contains(outputs[0], "app=0"), strings.Contains(outputs[0], "server=0")
	changes := changesFor(words, isNew)
	if isNew {
		changes = slices.Insert(changes, 0, create(words))
	}
	var commands, deeds []string
	for _, c := range changes {
		commands, deeds = append(commands, c.command), append(deeds, c.deed)
	}
	if len(outputs) == 1 {
		return reply{call: &call{command: strings.Join(commands, " &&\n") + `; echo "exit=$?"`}}
	}
	if !succeeded(outputs[1]) {
		return speak("I could not change the app: " + outputs[1])
	}
	done := speak("I " + inWords(deeds) + ".")
	if serving && !isNew {
		return done
	}
	return serve(outputs[2:], done)
}

// serve installs the app's packages, has berth run its dev server, and then replies with done.
func serve(outputs []string, done reply) reply {
	switch ended := slices.IndexFunc(outputs, exitCode.MatchString); {
	case ended < 0 && len(outputs) < maxWaits:
		return reply{call: &call{command: install}}
	case ended < 0 || !succeeded(outputs[ended]):
		return speak("I could not install the app's packages: " + outputs[len(outputs)-1])
	case ended == len(outputs)-1:
		return reply{call: &call{server: "berth", tool: "add_service", arguments: json.RawMessage(devService)}}
	}
	return done
}

func succeeded(output string) bool { return strings.Contains(output, "exit=0") }

// create writes a new app's files.
func create(words string) change {
	folder, name := "vite", "Vite"
	if wantsNext.MatchString(words) {
		folder, name = "next", "Next.js"
	}
	var commands []string
	for _, root := range []string{"app/common", "app/" + folder} {
		_ = fs.WalkDir(templates, root, func(file string, entry fs.DirEntry, _ error) error {
			if !entry.IsDir() {
				commands = append(commands, copyTemplate(file, strings.TrimPrefix(file, root+"/")))
			}
			return nil
		})
	}
	return change{"made a " + name + " app", strings.Join(commands, " &&\n")}
}

// copyTemplate returns a command that writes one of the templates to the workspace.
func copyTemplate(from, to string) string {
	content, _ := templates.ReadFile(from) // It is embedded.
	return "mkdir -p " + path.Dir(to) + " && printf %s " + shellquote.Join(string(content)) + " > " + to
}

// inWords returns "a, b and c".
func inWords(list []string) string {
	last := len(list) - 1
	if last == 0 {
		return list[0]
	}
	return strings.Join(list[:last], ", ") + " and " + list[last]
}
