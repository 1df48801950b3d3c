package standalone

import (
	"bufio"
	"compress/gzip"
	"context"
	"io"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/sandbox/source"
)

const sourceTimeout = 4 * time.Minute // Node's fetch gives up on a reply after five.

// A Source fills a new sandbox's workspace: from a git repository, or from a tarball.
type Source struct {
	URL string // empty for none
	Git bool

	Username, Password string
	Revision           string // a branch, a tag or a commit
	Depth              int
	OwnDir             bool // The repository goes in a directory that is named after it.
}

// prepare checks a new sandbox's runtime, and fetches its source. The source's host is allowed only during the fetch.
func (s *Service) prepare(ctx context.Context, lease *fleet.Lease, p Params) error {
	ctx, cancel := context.WithTimeoutCause(ctx, sourceTimeout, source.Failed("it took over %s.", sourceTimeout))
	defer cancel()
	defer lease.SetAccess(p.Network.access())
	if err := s.checkRuntime(ctx, lease.Sandbox, p.unmapped); err != nil {
		return err
	}
	switch {
	case p.Project != nil:
		return s.fetch(ctx, lease, source.Job{Source: *p.Project, Access: p.Network.access()})
	case p.Source.URL == "":
		return nil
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
	if p.Source.Username+p.Source.Password != "" {
		u.User = url.UserPassword(p.Source.Username, p.Source.Password)
	}
	repo := source.Source{Git: &source.Git{URL: u.String(), Ref: p.Source.Revision, Depth: p.Source.Depth}}
	job := source.Job{Source: repo, Access: access, NoSubmodules: true}
	if p.Source.OwnDir {
		job.Dir = cloneDir(u)
		if err := MakeDir(ctx, lease.Sandbox, job.Dir); err != nil {
			return err
		}
	}
	return s.fetch(ctx, lease, job)
}

// cloneDir returns the name that git clone would give to a repository's directory.
func cloneDir(u *url.URL) string {
	return path.Base(u.Hostname() + path.Clean("/"+strings.TrimSuffix(path.Clean(u.Path), ".git")))
}

func (s *Service) fetch(ctx context.Context, lease *fleet.Lease, job source.Job) error {
	if err := job.Source.Check(); err != nil {
		return err
	}
	job.Network = s.cfg.Gateway.Network
	_, err := job.Run(ctx, lease)
	return err
}

// unpack extracts a tarball with the sandbox's own tar, so that no entry can escape. As on Vercel, a link may lead anywhere in the sandbox.
func (s *Service) unpack(ctx context.Context, box *sandbox.Sandbox, access egress.Access) error {
	body, err := s.cfg.Gateway.Fetch(ctx, access, "A file", access.Also)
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
	if err == nil || ctx.Err() != nil || fault.Code(err) != "" {
		return err
	}
	return source.Failed("%v", err)
}
