package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"github.com/berth/berth"
)

// download saves name under its last element. It replaces no file, since the agent chose the names.
func download(ctx context.Context, chat *berth.Chat, name string, turn int, output string) error {
	copyFile := func(name string, open func() (io.WriteCloser, error)) error {
		content, err := chat.OpenFileAt(ctx, name, turn)
		if err != nil {
			return err
		}
		defer content.Close()
		w, err := open()
		if err != nil {
			return err
		}
		_, err = io.Copy(w, content)
		return errors.Join(err, w.Close())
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
		entries, err := chat.ListFiles(ctx, name, turn)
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
