package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"github.com/spf13/cobra"

	"github.com/berth/berth"
)

// addOutputFlag gives a command the flag that says where [download] saves.
func addOutputFlag(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("output", "o", ".", `the directory to save in, or "-" for standard output`)
}

// download saves name under its last element. It replaces no file, since the agent chose the names.
func download(ctx context.Context, w *berth.Workspace, name string, turn int, output string) error {
	name = path.Clean(name)
	copyFile := func(name string, open func() (io.WriteCloser, error)) error {
		content, err := w.OpenFileAt(ctx, name, turn)
		if err != nil {
			return err
		}
		defer content.Close()
		out, err := open()
		if err != nil {
			return err
		}
		_, err = io.Copy(out, content)
		return errors.Join(err, out.Close())
	}
	if output == "-" {
		return copyFile(name, func() (io.WriteCloser, error) { return os.Stdout, nil })
	}
	if err := os.MkdirAll(output, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(output)
	if err != nil {
		return err
	}
	defer root.Close()

	var save func(name, dest string, isFile bool) error
	save = func(name, dest string, isFile bool) error {
		if isFile {
			fmt.Println(printable(path.Join(output, dest)))
			return copyFile(name, func() (io.WriteCloser, error) { return root.OpenFile(dest, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) })
		}
		entries, err := w.ListFiles(ctx, name, turn)
		if problem, ok := errors.AsType[*berth.Error](err); ok && problem.Code == "not_a_directory" {
			return save(name, dest, true)
		}
		if err == nil {
			err = root.MkdirAll(dest, 0o755)
		}
		for _, entry := range entries {
			if err == nil && (entry.Type == "file" || entry.Type == "directory") {
				err = save(entry.Path, path.Join(dest, path.Base(entry.Path)), entry.Type == "file")
			}
		}
		return err
	}
	return save(name, path.Base(name), false)
}
