package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/berth/berth"
)

var errUpload = errors.New("cannot send")

// maxInline is how many bytes of files go with the message, and so are written only if its turn starts.
const maxInline = 8 << 20

// checkFiles refuses, before a chat is made, what cannot be sent.
func checkFiles(paths []string) error {
	for i, path := range paths {
		switch info, err := os.Stat(path); {
		case err != nil:
			return err
		case info.IsDir():
			return fmt.Errorf("--file takes a file, and %s is a directory", path)
		case slices.Contains(paths[:i], path):
			return fmt.Errorf("two files are the same: %s", path)
		}
	}
	return nil
}

// attach returns the message, with the files of --file. It uploads those that do not fit in it.
func (r *runner) attach(ctx context.Context, chat *berth.Chat) (berth.Message, error) {
	message := berth.Message{Mode: r.perTurn.mode, Effort: r.perTurn.effort, OutputSchema: r.perTurn.schema, Text: r.message}
	room := maxInline
	for _, path := range r.files {
		file, err := attachFile(ctx, chat, path, room)
		if err != nil {
			return message, fmt.Errorf("%w %s: %w", errUpload, path, err)
		}
		room -= len(file.Content)
		message.Files = append(message.Files, file)
	}
	return message, nil
}

func attachFile(ctx context.Context, chat *berth.Chat, path string, room int) (berth.Attachment, error) {
	f, err := os.Open(path)
	if err != nil {
		return berth.Attachment{}, err
	}
	defer f.Close()
	start, err := io.ReadAll(io.LimitReader(f, int64(room)+1)) // A pipe has no size to ask for.
	if err != nil || len(start) <= room {
		return berth.Attachment{Name: filepath.Base(path), Content: start}, err
	}
	uploaded, err := chat.Upload(ctx, filepath.Base(path), io.MultiReader(bytes.NewReader(start), f))
	return berth.Attachment{Path: uploaded.Path}, err
}

// removeUploads deletes what attach has uploaded for a message that was then refused, or names what stays.
func removeUploads(ctx context.Context, chat *berth.Chat, message berth.Message) {
	var paths []string
	for _, file := range message.Files {
		if file.Path != "" {
			paths = append(paths, file.Path)
		}
	}
	if len(paths) == 0 {
		return
	}
	remove := berth.Command{Cmd: "rm", Args: append([]string{"-f", "--"}, paths...)}
	if code, err := chat.Exec(ctx, remove, berth.Stdio{}); err != nil || code != 0 {
		fmt.Fprintf(os.Stderr, "berth: these uploads stay in the chat: %q\n", paths)
	}
}
