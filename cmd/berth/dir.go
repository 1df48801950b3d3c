package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/folder"
)

// readFolder reads the folder of --dir.
func (r *runner) readFolder(ctx context.Context) (*folder.Folder, error) {
	f, err := folder.Read(ctx, r.dir, folder.Options{Private: r.DataDir, Warn: func(what string, names []string) {
		fmt.Fprintln(os.Stderr, bold("warning: "+what+": "+listNames(names)))
	}})
	if err != nil {
		return nil, fmt.Errorf("--dir: %w", err)
	}
	return f, nil
}

// sendFolder brings the chat up to date with the folder of --dir, if there is one.
func (r *runner) sendFolder(ctx context.Context, chat *berth.Chat) error {
	if r.folder == nil {
		return nil
	}
	if chat.Running {
		return fmt.Errorf("chat %s is running a turn: wait for it, or cancel it", chat.ID)
	}
	sent, err := r.folder.Send(ctx, chat)
	if err != nil {
		return fmt.Errorf("%w %s: %w", errUpload, r.dir, err)
	}
	summary := "sent " + countFiles(sent.Written)
	if sent.Deleted > 0 {
		summary += ", and deleted " + countFiles(sent.Deleted)
	}
	fmt.Fprintln(os.Stderr, dim(summary))
	return nil
}

// returnWork prints the patch of a turn that has run to its end, and with --apply applies it if the turn completed.
func (r *runner) returnWork(ctx context.Context, chat *berth.Chat, finished event.TurnFinished) error {
	if r.folder == nil || finished.SnapshotID == "" || finished.Status == event.Cancelled {
		return nil
	}
	work, err := r.folder.Fetch(ctx, chat, r.turn, r.attached)
	if err != nil {
		return fmt.Errorf("cannot fetch the patch: %w", err)
	}
	patch, err := work.Patch(ctx)
	if err == nil {
		err = r.printPatch(patch)
	}
	switch {
	case err != nil:
		return err
	case work.Len() == 0:
		fmt.Fprintln(os.Stderr, dim("no file has changed"))
	case r.apply && finished.Status != event.Completed:
		fmt.Fprintln(os.Stderr, bold("the patch is not applied, since the turn failed"))
	case r.apply:
		return applyWork(ctx, work)
	}
	return nil
}

func applyWork(ctx context.Context, work *folder.Work) error {
	err := work.Apply(ctx)
	if conflict, ok := errors.AsType[*folder.ConflictError](err); ok {
		return fmt.Errorf("nothing was applied, since the patch would overwrite what was changed meanwhile, or never sent: %s", listNames(conflict.Names))
	}
	if err == nil {
		fmt.Fprintln(os.Stderr, dim("applied the changes to "+countFiles(work.Len())))
	}
	return err
}

func (r *runner) printPatch(patch []byte) error {
	if r.json {
		return printJSON(struct {
			Type  string `json:"type"`
			Patch []byte `json:"patch_base64"`
		}{"patch", append([]byte{}, patch...)})
	}
	if term.IsTerminal(int(os.Stdout.Fd())) {
		patch = []byte(printable(string(patch)))
	}
	_, err := os.Stdout.Write(patch)
	return err
}

func countFiles(n int) string {
	if n == 1 {
		return "1 file"
	}
	return fmt.Sprint(n, " files")
}

// listNames quotes the first few of some paths.
func listNames(names []string) string {
	const shown = 20
	list := fmt.Sprintf("%q", names[:min(len(names), shown)])
	if list = list[1 : len(list)-1]; len(names) > shown {
		list += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return list
}
