package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/berth/berth"
)

// A holder is what a command's first argument names, for the commands that chats and sandboxes share.
type holder struct {
	arg, noun, command string // for the help
	hasTurns           bool
	find               func(context.Context, *berth.Client, string) (*berth.Workspace, error)
}

var (
	chatHolder    = holder{arg: "CHAT", noun: "chat", command: "chats", hasTurns: true, find: findChat}
	sandboxHolder = holder{arg: "SANDBOX", noun: "sandbox", command: "sandboxes", find: findSandbox}
	anyHolder     = holder{arg: "CHAT|SANDBOX", noun: "chat or a sandbox", find: findEither}
)

func findChat(ctx context.Context, client *berth.Client, id string) (*berth.Workspace, error) {
	chat, err := client.Chat(ctx, id)
	if err != nil {
		return nil, err
	}
	return &chat.Workspace, nil
}

func findSandbox(ctx context.Context, client *berth.Client, nameOrID string) (*berth.Workspace, error) {
	box, err := client.Sandbox(ctx, nameOrID)
	if err != nil {
		return nil, err
	}
	return &box.Workspace, nil
}

// findEither prefers a chat to a sandbox of the same name.
func findEither(ctx context.Context, client *berth.Client, name string) (*berth.Workspace, error) {
	found, chatErr := findChat(ctx, client, name)
	if !isNotFound(chatErr) {
		return found, chatErr
	}
	found, err := findSandbox(ctx, client, name)
	if isNotFound(err) {
		err = fmt.Errorf("%w %w", chatErr, err)
	}
	return found, err
}

func isNotFound(err error) bool {
	refusal, ok := errors.AsType[*berth.Error](err)
	return ok && refusal.Status == http.StatusNotFound
}

// with is withClient for a command whose first argument names a holder.
func (h holder) with(opts *options, f func(ctx context.Context, w *berth.Workspace, rest []string) error) func(*cobra.Command, []string) error {
	return withClient(opts, func(ctx context.Context, client *berth.Client, args []string) error {
		w, err := h.find(ctx, client, args[0])
		if err != nil {
			return err
		}
		return f(ctx, w, args[1:])
	})
}
