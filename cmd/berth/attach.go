package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/berth/berth"
)

var errUpload = errors.New("cannot send")

// checkFiles refuses, before a chat is made, what cannot be sent.
func checkFiles(paths []string) error {
	names := make(map[string]bool)
	for _, path := range paths {
		name := filepath.Base(path)
		switch info, err := os.Stat(path); {
		case err != nil:
			return err
		case info.IsDir():
			return fmt.Errorf("--file takes a file, and %s is a directory", path)
		case names[name]:
			return fmt.Errorf("two files are named %s, and one would replace the other", name)
		}
		names[name] = true
	}
	return nil
}

// attach uploads the files of --file, and returns the message that names them.
func (r *runner) attach(ctx context.Context, chat *berth.Chat) (berth.Message, error) {
	message := berth.Message{Text: r.message}
	for _, path := range r.files {
		uploaded, err := uploadFile(ctx, chat, path)
		if err != nil {
			return message, fmt.Errorf("%w %s: %w", errUpload, path, err)
		}
		message.Files = append(message.Files, berth.Attachment{Path: uploaded.Path})
	}
	return message, nil
}

func uploadFile(ctx context.Context, chat *berth.Chat, path string) (berth.FileInfo, error) {
	f, err := os.Open(path)
	if err != nil {
		return berth.FileInfo{}, err
	}
	defer f.Close()
	return chat.Upload(ctx, filepath.Base(path), f)
}
