package source

import (
	"context"
	_ "embed"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/berth/berth/internal/base/tail"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/sandbox/gateway/model"
)

//go:embed git.sh
var gitScript string

// Exit codes of the script.
const (
	noSuchRef = 90
	noDefault = 91
	noGit     = 127
)

var (
	commitID  = regexp.MustCompile(`[0-9a-f]{40,64}`)
	complaint = regexp.MustCompile(`(?m)^(fatal|error|ssh|git@\S+): .*`)
)

// clone runs git in the sandbox. The gateway adds any token.
func (j Job) clone(ctx context.Context, lease *fleet.Lease, p *progress) (commit string, _ error) {
	repo, depth, submodules := j.Source.Git, "", "submodules"
	if repo.Depth > 0 {
		depth = strconv.Itoa(repo.Depth)
	}
	if j.NoSubmodules {
		submodules = ""
	}
	var refusal atomic.Pointer[string] // the gateway's first
	lease.SetAccess(j.Access)
	defer lease.Link.Permit(model.Grant{Notice: func(text string) { refusal.CompareAndSwap(nil, &text) }}, nil).Close()

	out, messages := tail.New(128), tail.New(4<<10)
	code, err := lease.Run(ctx, sandbox.Command{
		Args: []string{"/bin/sh", "-ec", gitScript, "git", repo.URL, repo.Ref, depth, submodules}, Dir: j.Dir,
		// With no no_proxy, a loopback address that the policy does not list is refused with a reason.
		Env:    j.Network.Env(j.Access, map[string]string{"no_proxy": "", "NO_PROXY": "", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}),
		Stdout: out, Stderr: io.MultiWriter(p, messages),
	})
	said := strings.ReplaceAll(messages.Take(), "\r", "\n")
	switch {
	case err != nil || code == 0:
		return commitID.FindString(out.Take()), err
	case code == noSuchRef:
		return "", Failed("%s has no such ref: %q is not a branch, a tag or a commit there.", j.Source.Public().address(), repo.Ref)
	case code == noDefault:
		return "", Failed("the default branch of %s does not exist. Give a ref.", j.Source)
	case code == noGit:
		return "", Failed("the snapshot has no git.")
	case refusal.Load() != nil:
		return "", Failed("%s", *refusal.Load())
	}
	if lines := complaint.FindAllString(said, 3); lines != nil {
		said = strings.Join(lines, " ")
	}
	if strings.Contains(said, "could not read Username") {
		return "", Failed("the server wants a token (401), and no credential has one for it. %s", said)
	}
	return "", Failed("%s", strings.TrimSpace(said))
}
