package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth/berth/internal/server/config"
	"github.com/berth/berth/internal/server/trust"
)

func trustCommand(opts *options) *cobra.Command {
	return &cobra.Command{
		Use:   "trust",
		Short: "Accept the settings of this folder's berth.toml and .env",
		Long: `Accept the settings of this folder's berth.toml and .env that reach outside a sandbox: those that run
programs, name paths, read your variables, direct keys or loosen limits. Read both files first.
It lasts until one of those settings changes.`,
		Args:        cobra.NoArgs,
		Annotations: withoutConfig,
		RunE: func(*cobra.Command, []string) error {
			env, err := opts.read()
			if err != nil {
				return err
			}
			files := slices.DeleteFunc(opts.guardedFiles(opts.File, env), func(f guardedFile) bool { return len(f.settings) == 0 })
			if len(files) == 0 {
				fmt.Printf("Nothing in %s or %s needs trust.\n", opts.configPath, opts.File.EnvPath())
			}
			for _, f := range files {
				if err := f.accept(); err != nil {
					return err
				}
				fmt.Printf("Trusted in %s:\n", f.path)
				for _, s := range f.settings {
					fmt.Println(" ", s)
				}
			}
			return nil
		},
	}
}

// A guardedFile is a berth.toml or a .env, with its settings that need trust.
type guardedFile struct {
	path     string
	settings []config.Setting
	loaded   map[string]string // the variables that the environment has only because this file was read before
}

func (o *options) guardedFiles(file *config.File, env map[string]string) []guardedFile {
	return []guardedFile{
		{path: o.configPath, settings: file.Guarded(o.defaultOf)},
		{path: file.EnvPath(), settings: config.GuardedVariables(env, o.defaultOf), loaded: o.DotEnv},
	}
}

func (o *options) defaultOf(name string) string {
	if flag := o.flags.Lookup(name); flag != nil {
		return flag.DefValue
	}
	return ""
}

// exact returns the settings with nothing hidden, as they are accepted.
func (f guardedFile) exact() (lines []string) {
	for _, s := range f.settings {
		lines = append(lines, s.Key+" = "+s.Value)
	}
	return lines
}

func (f guardedFile) accept() error {
	record, err := trust.Open(f.path)
	if err != nil {
		return err
	}
	return record.Accept(f.exact())
}

// untrustedText lists the file's settings for review. It returns "" if they are trusted, or the environment overrides them all.
func (f guardedFile) untrustedText() (string, error) {
	if !slices.ContainsFunc(f.settings, func(s config.Setting) bool { return !isSet(s.Key) || f.loaded[s.Key] != "" }) {
		return "", nil
	}
	exact := f.exact()
	record, err := trust.Open(f.path)
	if err == nil && record.Is(exact) {
		return "", nil
	}
	text := f.path + " has settings that reach outside a sandbox, and you have not trusted them as they are now:\n"
	for i, s := range f.settings {
		if text += "  " + s.String(); err == nil && record.Has(exact[i]) {
			text += " (as before)"
		}
		text += "\n"
	}
	return text, err
}

const trustRemedy = "If they are yours, or you have read them and agree, run: berth trust"

// findUntrusted returns the files whose settings the user has not accepted, and a list of those for review.
func findUntrusted(files []guardedFile) (untrusted []guardedFile, listing string, _ error) {
	for _, f := range files {
		text, err := f.untrustedText()
		if err != nil {
			return nil, "", fmt.Errorf("%s'berth trust' cannot accept them: %w", text, err)
		}
		if text != "" {
			listing, untrusted = listing+text, append(untrusted, f)
		}
	}
	return untrusted, listing, nil
}

// checkTrust is requireTrust for a running server's reload, which has nobody to ask.
func (o *options) checkTrust(file *config.File, env map[string]string) error {
	untrusted, listing, err := findUntrusted(o.guardedFiles(file, env))
	if untrusted != nil {
		return errors.New(listing + trustRemedy)
	}
	return err
}

// requireTrust fails unless the user has accepted the files' settings, or does so now at a terminal.
func requireTrust(ctx context.Context, files []guardedFile) error {
	untrusted, listing, err := findUntrusted(files)
	switch {
	case untrusted == nil:
		return err
	case !atTerminal():
		return errors.New(listing + trustRemedy)
	}
	fmt.Fprintf(os.Stderr, "%s%s ", listing, bold("Trust them? [y/N]"))
	yes, err := readYes(ctx)
	if err == nil && !yes {
		err = errors.New("the settings were not trusted. " + trustRemedy)
	}
	for _, f := range untrusted {
		if err == nil {
			err = f.accept()
		}
	}
	return err
}

// readYes reads one line from the terminal, which hands over no more than that at a time.
func readYes(ctx context.Context) (bool, error) {
	answer := make(chan string, 1)
	go func() { // The read cannot be interrupted, so this ends with the program.
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answer <- line
	}()
	select {
	case line := <-answer:
		return isYes(line), nil
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
}

func isYes(line string) bool {
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(line)))
}
