package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/server/config"
	"github.com/berth/berth/internal/server/trust"
)

func initCommand(opts *options) *cobra.Command {
	return &cobra.Command{
		Use:         "init",
		Short:       "Write a commented berth.toml",
		Args:        cobra.NoArgs,
		Annotations: withoutConfig,
		RunE: func(*cobra.Command, []string) error {
			f, err := os.OpenFile(opts.configPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s exists already, and is left as it is", opts.configPath)
			}
			if err != nil {
				return err
			}
			_, err = f.WriteString(config.Template)
			if err := errors.Join(err, f.Close()); err != nil {
				return err
			}
			// The template has nothing that needs trust, and what was accepted of an earlier file here is forgotten.
			if record, err := trust.Open(opts.configPath); err == nil { // If it cannot be opened, nothing was trusted.
				if err := record.Accept(nil); err != nil {
					return err
				}
			}
			fmt.Printf("Wrote %s. Edit it, then run: berth build\n", opts.configPath)
			return nil
		},
	}
}
