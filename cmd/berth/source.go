package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
)

// sourceFlags say where a new chat's or sandbox's files come from.
type sourceFlags struct {
	git      berth.GitSource
	archive  string
	tokenEnv string
}

func (s *sourceFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.git.URL, "git", "", "start from this repository; unless a network is chosen, its host and the registries are allowed")
	flags.StringVar(&s.git.Ref, "ref", "", "with --git: a branch, a tag or a commit")
	flags.IntVar(&s.git.Depth, "depth", 0, "with --git: how many commits of history (default: all)")
	flags.StringVar(&s.archive, "archive", "", "start from the tar or zip at this URL, like --git")
	flags.StringVar(&s.tokenEnv, "token-env", "", "the variable that holds a token for that URL, which the sandbox can use but not see")
	cmd.MarkFlagsMutuallyExclusive("git", "archive")
}

// An origin is a source, with what its fetching needs.
type origin struct {
	source      *berth.Source
	network     berth.Network
	credentials []berth.Credential
}

// read returns the zero origin if the flags name none.
func (s *sourceFlags) read() (from origin, _ error) {
	address := cmp.Or(s.git.URL, s.archive)
	switch {
	case s.git.URL == "" && s.git != berth.GitSource{} || address == "" && s.tokenEnv != "":
		return from, errors.New("--ref and --depth need --git, and --token-env needs that or --archive")
	case address == "":
		return from, nil
	case s.git.URL != "":
		from.source = &berth.Source{Git: &s.git}
	default:
		from.source = &berth.Source{Archive: &berth.ArchiveSource{URL: s.archive}}
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return from, errors.New("the URL must begin with https:// or http://")
	}
	if from.network = (berth.Network{berth.NetworkPackages, u.Host}); s.tokenEnv == "" {
		return from, nil
	}
	credential := berth.Credential{URL: u.Scheme + "://" + u.Host + u.EscapedPath(), Token: os.Getenv(s.tokenEnv)}
	if credential.Token == "" {
		return from, fmt.Errorf("the variable %s is not set", s.tokenEnv)
	}
	if s.git.URL != "" {
		credential.Username = cmp.Or(u.User.Username(), "x-access-token")
		u.User = nil
		s.git.URL = u.String()
	}
	from.credentials = []berth.Credential{credential}
	return from, nil
}

// apply adds the source to a new chat's options.
func (s *sourceFlags) apply(opts *berth.ChatOptions) error {
	from, err := s.read()
	if opts.Source, opts.Credentials = from.source, from.credentials; opts.Network == nil && opts.Agent == "" {
		opts.Network = from.network
	}
	return err
}

// newChat makes a chat, and shows the build of its agent and the fetching of its source.
func newChat(ctx context.Context, client *berth.Client, opts berth.ChatOptions) (*berth.Chat, error) {
	if opts.Source == nil && opts.Agent == "" {
		return client.NewChat(ctx, opts)
	}
	return client.NewChatWithProgress(ctx, opts, func(p event.SourceProgress) { fmt.Fprintln(os.Stderr, dim(printable(p.Text))) })
}
