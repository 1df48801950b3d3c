package main

import (
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/server"
)

func installCommand(opts *options) *cobra.Command {
	return &cobra.Command{
		Use:   "install [CLI...]",
		Short: "Install CLIs ahead of their first use",
		Long: `Install CLIs ahead of their first use: those that are named, or else all, with berth.toml's own and its versions.

A server installs each CLI when it is first needed. This is for an image, or a machine that will be offline. It installs on this
machine, in BERTH_CACHE_DIR, so run it as the server's user. A running server needs no restart.`,
		RunE: func(cmd *cobra.Command, names []string) error {
			logAt(slog.LevelWarn) // for npm's own words
			return server.Install(cmd.Context(), opts.Config, names, func(text string) { fmt.Println(text) })
		},
	}
}
