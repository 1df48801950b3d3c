// Package source fills a sandbox's workspace from a git repository or an archive. What is fetched is opened only inside the sandbox.
package source

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
)

// Limits. docs/limits.md states them.
const (
	maxURL       = 4000
	firstAnswer  = 15 * time.Second
	stallTimeout = time.Minute
	fetchTimeout = 30 * time.Minute
)

// A Source is where files come from. A chat's is stored as JSON, so no name here may change.
type Source struct {
	Git     *Git   `json:"git,omitempty"`
	Archive string `json:"archive,omitempty"` // a URL
}

// Git is a repository.
type Git struct {
	URL   string `json:"url"`
	Ref   string `json:"ref,omitempty"`   // a branch, a tag, a commit or a full ref; by default, the remote's HEAD
	Depth int    `json:"depth,omitempty"` // zero is the whole history
}

var (
	scpLike = regexp.MustCompile(`^(\w[\w.-]*@\w[\w.-]*):(.+)$`)
	// refName leaves out what git would read as an option, a pattern or a refspec.
	refName = regexp.MustCompile(`^[^-+\x00-\x20\x7f:*?\[\\^~][^\x00-\x20\x7f:*?\[\\^~]{0,999}$`)
)

// Check reports what makes a source unusable. The error never quotes its URL, which may hold a token.
func (s Source) Check() error {
	u, schemes := s.url(), []string{"https", "http"}
	if s.Git != nil {
		schemes = append(schemes, "ssh", "git")
	}
	switch {
	case (s.Git == nil) == (s.Archive == ""):
		return fault.BadRequest("source must have either git or archive, with a url.")
	case u.Hostname() == "" || !slices.Contains(schemes, u.Scheme) || len(s.address()) > maxURL || strings.HasPrefix(u.Host, "-"):
		return fault.BadRequest("The source's url must begin with https:// or http://, name a host, and have at most %d bytes.", maxURL)
	case s.Git != nil && s.Git.Ref != "" && !refName.MatchString(s.Git.Ref):
		return fault.BadRequest("The source's revision or ref, %.80q, is not the name of a branch, a tag or a commit.", s.Git.Ref)
	case s.Git != nil && u.RawQuery != "":
		return fault.BadRequest("A repository's url cannot have a query.")
	case s.Git != nil && s.Git.Depth < 0:
		return fault.BadRequest("The source's depth must be at least 1.")
	}
	return nil
}

func (s Source) address() string { return cmp.Or(s.Git, &Git{URL: s.Archive}).URL }

// url returns the zero URL if the address is not one.
func (s Source) url() *url.URL {
	u, _ := url.Parse(scpLike.ReplaceAllString(s.address(), "ssh://$1/$2"))
	return cmp.Or(u, new(url.URL))
}

func (s Source) isHTTP() bool { return strings.HasPrefix(s.url().Scheme, "http") }

// withAddress returns a copy of s that has another URL.
func (s Source) withAddress(address string) Source {
	if s.Git == nil {
		return Source{Archive: address}
	}
	return Source{Git: &Git{URL: address, Ref: s.Git.Ref, Depth: s.Git.Depth}}
}

// Public returns s without the parts of its URL that may be secret: a password and a query.
func (s Source) Public() Source {
	if !s.isHTTP() {
		return s
	}
	u := s.url()
	u.User, u.RawQuery = nil, ""
	return s.withAddress(u.String())
}

// String names the source, with no secret.
func (s Source) String() string {
	if s.Git != nil && s.Git.Ref != "" {
		return s.Public().address() + " at " + s.Git.Ref
	}
	return s.Public().address()
}

// A Job fetches one source.
type Job struct {
	Source       Source // It has passed its check.
	Network      *egress.Network
	Access       egress.Access // The lease is left with this.
	NoSubmodules bool
	Dir          string // where a repository goes, which must exist; by default, the workspace
	// Progress, if set, gets a line of text a few times a second. final says that no later line replaces it.
	Progress func(text string, final bool)
}

// Run fetches the source into the workspace of a woken sandbox, over the files that are there. It returns the commit of a repository.
func (j Job) Run(ctx context.Context, lease *fleet.Lease) (commit string, err error) {
	ctx, stop := context.WithTimeoutCause(ctx, fetchTimeout, Failed("it took over %s.", fetchTimeout))
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(lease.Context(), func() { cancel(context.Cause(lease.Context())) })()
	defer lease.SetAccess(j.Access)

	if j.Source.isHTTP() {
		if err := j.Network.CheckURL(j.Access, "The source", j.Source.address()); err != nil {
			return "", err
		}
		address, passwords := egress.FromUserinfo(j.Source.url())
		if len(passwords) > 0 && j.Source.Git != nil { // For the repository itself, it wins over a credential with a path.
			exact := passwords[0]
			exact.URL = address
			passwords = append(passwords, exact)
		}
		j.Source, j.Access.Credentials, j.Access.Renewed = j.Source.withAddress(address), append(passwords, j.Access.Credentials...), nil
	}
	p := newProgress(j.Progress, func(after time.Duration) { cancel(Failed("%s did not answer for %s.", j.Source.url().Host, after)) })
	defer p.stop()
	p.say(fmt.Sprint("Fetching ", j.Source), true)
	if j.Source.Git != nil {
		commit, err = j.clone(ctx, lease, p)
	} else {
		err = j.unpack(ctx, lease, p)
	}
	if err != nil {
		return "", cmp.Or(lease.Breach(), context.Cause(ctx), err)
	}
	return commit, nil
}

// Failed returns the error of a source that cannot be fetched.
func Failed(format string, args ...any) error {
	return fault.Invalid.New("source_failed", "The source cannot be fetched: "+format, args...)
}
