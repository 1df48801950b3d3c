package standalone

import (
	"bufio"
	"compress/gzip"
	"context"
	"io"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
)

const sourceTimeout = 4 * time.Minute // Node's fetch gives up on a reply after five.

// A Source fills a new sandbox's workspace: from a git repository, or from a tarball.
type Source struct {
	URL string // empty for none
	Git bool

	Username, Password string
	Revision           string // a branch, a tag or a commit
	Depth              int
}

// prepare checks a new sandbox's runtime, and fetches its source. The source's host is allowed only during the fetch.
func (s *Service) prepare(ctx context.Context, lease *fleet.Lease, p Params) error {
	ctx, cancel := context.WithTimeoutCause(ctx, sourceTimeout, sourceFailed("it took over %s.", sourceTimeout))
	defer cancel()
	defer lease.SetAccess(egress.Access{Policy: p.Network})
	if err := checkRuntime(ctx, lease.Sandbox, p.Runtime); err != nil || p.Source.URL == "" {
		return err
	}
	u, err := url.Parse(p.Source.URL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return fault.BadRequest("source.url must begin with http:// or https://.")
	}
	access := egress.Access{Policy: egress.Policy{u.Host}, Also: u.String()} // Listing the host in the policy enables the operator's credential for it.
	if err := s.cfg.Gateway.CheckAccess(egress.Access{Also: access.Also}); err != nil {
		return err
	}
	if !p.Source.Git {
		access.Policy = egress.Policy{egress.Public} // for redirects, within the ceiling
		return s.unpack(ctx, lease.Sandbox, access)
	}
	lease.SetAccess(access)
	return clone(ctx, lease.Sandbox, *u, p.Source, s.cfg.Gateway.Env(access.Policy, map[string]string{"no_proxy": "", "NO_PROXY": ""}))
}

func sourceFailed(format string, args ...any) error {
	return fault.Invalid.New("source_failed", "The source cannot be fetched: "+format, args...)
}

var runtimeName = regexp.MustCompile(`^(node|python)(\d+(?:\.\d+)?)$`)

func checkRuntime(ctx context.Context, box *sandbox.Sandbox, runtime string) error {
	if runtime == "" {
		return nil
	}
	has := "no such program"
	if match := runtimeName.FindStringSubmatch(runtime); match != nil {
		if out, err := run(ctx, box, sandbox.Command{Args: []string{strings.Replace(match[1], "python", "python3", 1), "--version"}}, nil); err == nil {
			if has = out; strings.HasPrefix(strings.TrimLeft(out, "Pythonv "), match[2]+".") {
				return nil
			}
		}
	}
	return fault.Invalid.New("unsupported_option", "runtime: %.40q cannot be honoured, since the server's snapshot has %.40s. Leave it out, or use a snapshot that has it.", runtime, has)
}

// cloneScript takes the URL, the revision and the depth. Only a branch or a tag can be cloned by name.
const cloneScript = `
git() { command git ${BERTH_GIT_HEADER:+--config-env=http.extraHeader=BERTH_GIT_HEADER} -c advice.detachedHead=false "$@"; }
if [ -z "$2" ] || git ls-remote --exit-code -- "$1" "refs/heads/$2" "refs/tags/$2" >/dev/null; then
	git clone -q ${3:+--depth "$3"} ${2:+--branch "$2"} -- "$1" .
else
	git init -q && git remote add origin "$1"
	if git fetch -q ${3:+--depth "$3"} origin "$2" 2>/dev/null; then git checkout -q --detach FETCH_HEAD
	else git fetch -q origin && git checkout -q --detach "$2"; fi
fi`

// clone gives the password to git alone, in a sandbox where nothing else has run. It is never on disk.
func clone(ctx context.Context, box *sandbox.Sandbox, u url.URL, source Source, env map[string]string) error {
	if strings.HasPrefix(source.Revision, "-") || strings.ContainsRune(source.Revision, 0) || source.Depth < 0 {
		return fault.BadRequest("source.revision must be a branch, a tag or a commit, and source.depth at least 1.")
	}
	if password, _ := u.User.Password(); u.User != nil && source.Password == "" {
		source.Username, source.Password = u.User.Username(), password
	}
	if u.User, env["GIT_TERMINAL_PROMPT"] = nil, "0"; source.Username+source.Password != "" {
		env["BERTH_GIT_HEADER"] = "Authorization: " + egress.BasicAuth(source.Username, source.Password)
	}
	depth := ""
	if source.Depth > 0 {
		depth = strconv.Itoa(source.Depth)
	}
	_, err := run(ctx, box, sandbox.Command{Args: []string{"bash", "-ec", cloneScript, "git", u.String(), source.Revision, depth}, Env: env}, nil)
	return asSourceError(ctx, err)
}

// unpack extracts a tarball with the sandbox's own tar, so that no entry or link can escape.
func (s *Service) unpack(ctx context.Context, box *sandbox.Sandbox, access egress.Access) error {
	body, err := s.cfg.Gateway.Fetch(ctx, access, access.Also)
	if err != nil {
		return err
	}
	defer body.Close()
	buffered := bufio.NewReader(body)
	archive := io.Reader(buffered)
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		archive, err = gzip.NewReader(buffered)
	}
	if err == nil {
		_, err = run(ctx, box, sandbox.Command{Args: []string{"tar", "-x", "--no-same-owner", "-f", "-"}}, archive)
	}
	return asSourceError(ctx, err)
}

func asSourceError(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil || fault.Code(err) != "" {
		return err
	}
	return sourceFailed("%v", err)
}
