package folder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A git asks the user's own git about a directory, so that all of their ignore rules apply.
type git struct {
	dir    string
	flags  []string // name a stand-in repository, if the directory is in none
	prefix string   // the directory's path in its repository, with a slash; or ""
}

// openGit finds the repository that dir is in. If there is none, or it ignores all of dir, an empty one in scratch stands in.
func openGit(ctx context.Context, dir, scratch string) (*git, error) {
	g := &git{dir: dir}
	prefix, err := g.run(ctx, "", "rev-parse", "--show-prefix")
	switch g.prefix = strings.TrimSuffix(prefix, "\n"); {
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("git is not installed, and it is needed to tell which files to send")
	case err == nil && !g.ignoresAll(ctx):
		return g, nil
	case err != nil && !strings.Contains(err.Error(), "not a git repository (or any"):
		return nil, err
	}
	standIn := filepath.Join(scratch, "git")
	_, err = g.run(ctx, "", "init", "--quiet", "--bare", "--template=", standIn)
	g.flags = []string{"--git-dir", standIn, "--work-tree", "."}
	return g, err
}

func (g *git) ignoresAll(ctx context.Context) bool {
	if g.prefix == "" {
		return false
	}
	if names, err := g.list(ctx); err != nil || len(names) > 0 {
		return false
	}
	_, err := g.run(ctx, "", "check-ignore", "--quiet", ".")
	return err == nil
}

// list returns what is tracked or not ignored. A repository within it is one name.
func (g *git) list(ctx context.Context) ([]string, error) {
	out, err := g.run(ctx, "", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	return slices.DeleteFunc(strings.Split(out, "\x00"), func(name string) bool { return path.Clean(name) == "." }), err
}

// ignoredFromOutside returns those of names that are ignored by a rule which the sandbox does not have: one of a
// directory above, of the repository, or of the user. No name may lie below a link.
func (g *git) ignoredFromOutside(ctx context.Context, names []string, sent tree) (ignored []string, _ error) {
	var input strings.Builder
	for _, name := range names {
		input.WriteString("./" + name + "\x00") // A name that began with a colon would be magic.
	}
	out, err := g.run(ctx, input.String(), "check-ignore", "-z", "--stdin", "--verbose", "--no-index")
	if exitCode(err) == 1 { // None is ignored.
		return nil, nil
	}
	for match := range slices.Chunk(strings.Split(out, "\x00"), 4) {
		if len(match) < 4 {
			break
		}
		source, inFolder := strings.CutPrefix(match[0], g.prefix)
		if pattern := match[2]; !strings.HasPrefix(pattern, "!") && (!inFolder || sent[source] == nil) {
			ignored = append(ignored, strings.TrimPrefix(match[3], "./"))
		}
	}
	return ignored, err
}

// merge returns a text with the edits that two others have made to it. ok is false if they overlap, or it is no text.
func (g *git) merge(ctx context.Context, scratch string, mine, base, theirs []byte) (merged string, ok bool, _ error) {
	args := []string{"merge-file", "--stdout", "--quiet"}
	for i, content := range [][]byte{mine, base, theirs} {
		name := filepath.Join(scratch, fmt.Sprint("merge", i))
		if err := os.WriteFile(name, content, 0o600); err != nil {
			return "", false, err
		}
		args = append(args, name)
	}
	merged, err := g.run(ctx, "", args...)
	if exitCode(err) > 0 {
		return "", false, nil
	}
	return merged, true, err
}

func (g *git) run(ctx context.Context, stdin string, args ...string) (string, error) {
	// A repository's core.fsmonitor names a program, which reading a folder must not run.
	cmd := exec.CommandContext(ctx, "git", slices.Concat([]string{"-c", "core.fsmonitor="}, g.flags, args)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr = g.dir, strings.NewReader(stdin), &stderr
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), namesRepository), "LC_ALL=C")
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s in %s: %w: %s", args[0], g.dir, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}

// namesRepository reports a variable, such as git sets for a hook, that would point it at another repository than the directory's.
func namesRepository(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"}, name)
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return 0
}
