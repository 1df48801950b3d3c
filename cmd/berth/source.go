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

// sourceFlags say where a new chat's files come from.
type sourceFlags struct {
	git      berth.GitSource
	archive  string
	tokenEnv string
}

func (s *sourceFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.git.URL, "git", "", "start from this repository; without --network or --agent, its host and the registries are allowed")
	flags.StringVar(&s.git.Ref, "ref", "", "with --git: a branch, a tag or a commit")
	flags.IntVar(&s.git.Depth, "depth", 0, "with --git: how many commits of history (default: all)")
	flags.StringVar(&s.archive, "archive", "", "start from the tar or zip at this URL, like --git")
	flags.StringVar(&s.tokenEnv, "token-env", "", "the variable that holds a token for that URL, which the agent can use but not see")
	cmd.MarkFlagsMutuallyExclusive("chat", "git", "archive")
	cmd.MarkFlagsMutuallyExclusive("dir", "git", "archive")
}

// apply adds the source to a new chat's options.
func (s *sourceFlags) apply(opts *berth.ChatOptions) error {
	address := cmp.Or(s.git.URL, s.archive)
	switch {
	case s.git.URL == "" && s.git != berth.GitSource{} || address == "" && s.tokenEnv != "":
		return errors.New("--ref and --depth need --git, and --token-env needs that or --archive")
	case address == "":
		return nil
	case s.git.URL != "":
		opts.Source = &berth.Source{Git: &s.git}
	default:
		opts.Source = &berth.Source{Archive: &berth.ArchiveSource{URL: s.archive}}
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return errors.New("the URL must begin with https:// or http://")
	}
	if opts.Network == nil && opts.Agent == "" {
		opts.Network = berth.Network{berth.NetworkPackages, u.Host}
	}
	if s.tokenEnv == "" {
		return nil
	}
	credential := berth.Credential{URL: u.Scheme + "://" + u.Host + u.EscapedPath(), Token: os.Getenv(s.tokenEnv)}
	if credential.Token == "" {
		return fmt.Errorf("the variable %s is not set", s.tokenEnv)
	}
	if s.git.URL != "" {
		credential.Username = cmp.Or(u.User.Username(), "x-access-token")
		u.User = nil
		s.git.URL = u.String()
	}
	opts.Credentials = []berth.Credential{credential}
	return nil
}

// newChat makes a chat, and shows the build of its agent and the fetching of its source.
func newChat(ctx context.Context, client *berth.Client, opts berth.ChatOptions) (*berth.Chat, error) {
	if opts.Source == nil && opts.Agent == "" {
		return client.NewChat(ctx, opts)
	}
	return client.NewChatWithProgress(ctx, opts, func(p event.SourceProgress) { fmt.Fprintln(os.Stderr, dim(printable(p.Text))) })
}
