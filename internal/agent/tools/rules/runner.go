package rules

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// runners are the programs and builtins whose job is to run other commands, or that change what later ones mean.
// Gemini CLI runs what follows "cmd /c" or "pwsh -c" in bash.
var runners = strings.Fields(`
	sh bash dash zsh ksh ash fish busybox cmd powershell pwsh
	eval exec source . builtin command trap alias hash enable fc compgen read mapfile readarray getopts unset
	env xargs parallel sudo doas su runuser setpriv chroot unshare nsenter
	nohup nice ionice chrt taskset prlimit setsid stdbuf time timeout flock watch script strace`)

// runnerOptions are the options with which other programs become runners.
var runnerOptions = map[string][]string{
	"find":   {"-exec", "-execdir", "-ok", "-okdir"},
	"printf": {"-v"},
}

// beforeCommand matches what a runner commonly takes ahead of its command: options, numbers and assignments.
var beforeCommand = regexp.MustCompile(`^(-|\d|\w+=|\{\}$)`)

// A command is a simple command.
type command struct {
	words []word
	// inner is nil unless the program is a runner. It is then a guess at what that runs, which can show that a rule
	// is broken, but not that none is.
	inner *script
}

func innerScript(words []word, depth int) *script {
	args, runs := runnerArguments(words)
	if !runs {
		return nil
	}
	inner := &script{depth: depth}
	switch i := slices.IndexFunc(args, func(w word) bool { return !beforeCommand.MatchString(w.text) }); {
	case i < 0:
	case strings.ContainsAny(args[i].text, " \n") && depth <= maxDepth:
		return parse(args[i].text, depth)
	default:
		inner.add(args[i:])
	}
	return inner
}

// runnerArguments reports whether a command may run another, and returns the arguments that would name that.
func runnerArguments(words []word) (args []word, runs bool) {
	program, args := strings.TrimSuffix(strings.ToLower(path.Base(words[0].text)), ".exe"), words[1:]
	if program == "command" && len(args) > 0 && strings.EqualFold(args[0].text, "-v") { // It only looks the name up.
		return nil, false
	}
	if options := runnerOptions[program]; options != nil {
		i := slices.IndexFunc(args, func(w word) bool { return !w.literal() || slices.Contains(options, w.text) })
		return args[i+1:], i >= 0
	}
	return args, slices.Contains(runners, program)
}
