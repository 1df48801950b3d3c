// Package sudo is a sandbox's sudo, and its su where there is only one user. The real ones need set-uid files and settings that a
// sandbox lacks. The agent is root already, so these have only to change the user, and they keep the variables that lead to the gateway.
package sudo

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"syscall"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/pflag"
)

// The arguments that make the berth binary call [Sudo] and [Su].
const (
	SudoCommand = "__sudo"
	SuCommand   = "__su"
)

// shell is one that every snapshot has, since the CLIs need it.
const shell = "/bin/bash"

// A request is a command to run as someone.
type request struct {
	user, group string
	dir         string
	login       bool // begin in the user's home
	background  bool
	env         [][2]string // names and values to set, in order
	args        []string
}

// Sudo runs sudo's command line. It returns only if there is nothing to run, or on failure.
func Sudo(args []string) error {
	var r request
	flags := pflag.NewFlagSet("sudo", pflag.ContinueOnError)
	flags.SetInterspersed(false)
	flags.StringVarP(&r.user, "user", "u", "root", "run as this user, or #id")
	flags.StringVarP(&r.group, "group", "g", "", "run with this group, or #id")
	flags.StringVarP(&r.dir, "chdir", "D", "", "run in this directory")
	flags.BoolVarP(&r.login, "login", "i", false, "run in the user's login shell")
	flags.BoolVarP(&r.background, "background", "b", false, "do not wait for the command")
	inShell := flags.BoolP("shell", "s", false, "run in a shell")
	flags.StringP("preserve-env", "E", "", "variables are always kept")
	flags.Lookup("preserve-env").NoOptDefVal = "all"
	flags.StringP("prompt", "p", "", "there is no password")
	var idle bool // An option that makes sense without a command was given.
	for short, name := range map[string]string{"v": "validate", "k": "reset-timestamp", "K": "remove-timestamp"} {
		flags.BoolVarP(&idle, name, short, false, "has no effect")
	}
	for short, name := range map[string]string{"H": "set-home", "n": "non-interactive", "S": "stdin", "A": "askpass", "P": "preserve-groups"} {
		flags.BoolP(name, short, false, "has no effect")
	}
	list, version := flags.BoolP("list", "l", false, "show what may be run"), flags.BoolP("version", "V", false, "show the version")
	if err := flags.Parse(args); err != nil {
		return ignoreHelp(err)
	}
	for r.args = flags.Args(); len(r.args) > 0 && isAssignment(r.args[0]); r.args = r.args[1:] {
		name, value, _ := strings.Cut(r.args[0], "=")
		r.env = append(r.env, [2]string{name, value})
	}
	switch {
	case *list || *version:
		fmt.Println("This is berth's sudo. Root may run any command, as any user: (ALL : ALL) NOPASSWD: ALL")
		return nil
	case r.login || *inShell:
		r.args = shellCommand(shell, r.login, quoteForShell(r.args))
	case len(r.args) == 0 && idle:
		return nil
	case len(r.args) == 0:
		return errors.New("usage: sudo [-u user] [-g group] [-i | -s] [NAME=value…] command")
	}
	r.env = append([][2]string{{"SUDO_USER", "root"}, {"SUDO_UID", "0"}, {"SUDO_GID", "0"}}, r.env...)
	return r.run()
}

// Su runs su's command line. It returns only on failure.
func Su(args []string) error {
	var r request
	flags := pflag.NewFlagSet("su", pflag.ContinueOnError)
	command, otherShell := flags.StringP("command", "c", "", "run this line"), flags.StringP("shell", "s", shell, "with this shell")
	flags.BoolVarP(&r.login, "login", "l", false, "use a login shell")
	flags.BoolP("preserve-environment", "m", false, "variables are always kept")
	if err := flags.Parse(args); err != nil {
		return ignoreHelp(err)
	}
	rest := flags.Args()
	if len(rest) > 0 && rest[0] == "-" {
		r.login, rest = true, rest[1:]
	}
	r.user, r.args = append(rest, "root")[0], shellCommand(*otherShell, r.login, *command)
	return r.run()
}

func ignoreHelp(err error) error {
	if errors.Is(err, pflag.ErrHelp) {
		return nil
	}
	return err
}

func isAssignment(word string) bool {
	name, _, ok := strings.Cut(word, "=")
	return ok && name != "" && !strings.Contains(name, "/")
}

// quoteForShell joins words into a line. Like sudo, it leaves "$" for the shell to expand.
func quoteForShell(words []string) string {
	return strings.ReplaceAll(shellquote.Join(words...), `\$`, "$")
}

func shellCommand(shell string, login bool, line string) []string {
	args := []string{shell}
	if login {
		args = append(args, "-l")
	}
	if line != "" {
		args = append(args, "-c", line)
	}
	return args
}

func (r request) run() error {
	who, err := lookUp(r.user, user.Lookup, func(id string) (*user.User, error) {
		known, _ := user.LookupId(id)
		return cmp.Or(known, &user.User{Uid: id, Gid: id, Username: id, HomeDir: "/"}), nil
	})
	if err == nil && r.group != "" {
		var group *user.Group
		if group, err = lookUp(r.group, user.LookupGroup, func(id string) (*user.Group, error) { return &user.Group{Gid: id}, nil }); err == nil {
			who.Gid = group.Gid
		}
	}
	if err == nil {
		err = become(who)
	}
	if err != nil {
		return err
	}
	if who.Uid != "0" { // Root's home is the agent's, whatever an image says.
		r.env = append([][2]string{{"HOME", who.HomeDir}, {"USER", who.Username}, {"LOGNAME", who.Username}}, r.env...)
	}
	for _, variable := range r.env {
		_ = os.Setenv(variable[0], variable[1]) // Its name is valid.
	}
	if r.login {
		_ = os.Chdir(os.Getenv("HOME")) // A system user may have none.
	}
	if r.dir != "" {
		if err := os.Chdir(r.dir); err != nil {
			return err
		}
	}
	cmd := exec.Command(r.args[0], r.args[1:]...)
	if cmd.Err != nil {
		return fmt.Errorf("%s: command not found", r.args[0])
	}
	if r.background {
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		return cmd.Start() // The guest reaps it.
	}
	if err = syscall.Exec(cmd.Path, r.args, os.Environ()); errors.Is(err, syscall.ENOEXEC) { // a script with no #! line
		err = syscall.Exec("/bin/sh", append([]string{"sh", cmd.Path}, r.args[1:]...), os.Environ())
	}
	return fmt.Errorf("%s: %w", r.args[0], err)
}

// lookUp finds a user or a group by its name, or by "#" and its id.
func lookUp[T any](name string, byName, byID func(string) (*T, error)) (*T, error) {
	if id, ok := strings.CutPrefix(name, "#"); ok {
		return byID(id)
	}
	if name == "root" { // A bare sandbox has no list of users.
		return byID("0")
	}
	return byName(name)
}

// become changes this process's user and groups.
func become(who *user.User) error {
	uid, err1 := strconv.Atoi(who.Uid)
	gid, err2 := strconv.Atoi(who.Gid)
	switch {
	case errors.Join(err1, err2) != nil:
		return errors.New("an id must be a number")
	case max(uid, gid) > math.MaxUint16 || min(uid, gid) < 0:
		return errors.New("a sandbox's ids go from 0 to 65535")
	case uid == os.Getuid() && gid == os.Getgid():
		return nil
	case os.Getuid() != 0:
		return errors.New("only root can change user in this sandbox, since no program here gains privileges: run this as root")
	}
	groups := []int{gid}
	names, _ := who.GroupIds()
	for _, name := range names {
		if id, err := strconv.Atoi(name); err == nil {
			groups = append(groups, id)
		}
	}
	if syscall.Setgroups(groups) != nil {
		return fmt.Errorf("cannot become %s: this sandbox has no user but root, since berth's server runs as an ordinary user", who.Username)
	}
	return cmp.Or(syscall.Setgid(gid), syscall.Setuid(uid))
}
