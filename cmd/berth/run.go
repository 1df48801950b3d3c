package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/folder"
)

// A runner holds the flags of run.
type runner struct {
	*options
	chatID  string
	newChat berth.ChatOptions
	source  sourceFlags
	files   []string
	json    bool
	message string
	piped   bool // The message came from standard input.

	dir    string
	apply  bool
	folder *folder.Folder // of dir

	// These are set once the turn has started.
	turn     int
	attached []string
}

func runCommand(opts *options) *cobra.Command {
	r := runner{options: opts}
	cmd := &cobra.Command{
		Use:   "run [MESSAGE]",
		Short: "Send an agent a message, and show its work",
		Long: `Send an agent a message, and show its work. With no MESSAGE, or with "-", it is read from standard input.

The answer goes to standard output, and the rest to standard error. Ctrl-C cancels the turn.
The exit code is 0 if the turn completed, 1 if it failed, and 130 if it was cancelled.

With --dir, the agent works on a copy of the files that git tracks or would add, without .env and .env.*. Standard
output then has only the patch: all of the agent's work that the folder lacks.`,
		Example: `  berth run "Write a script that counts the words in a file"
  berth run --chat chat_abc "Now add a test"
  berth run --dir . --apply "Fix the failing test"
  git diff | berth run --cli claude`,
		PreRunE: func(cmd *cobra.Command, args []string) (err error) {
			if a := r.newChat.Approvals; a != "" && a != berth.ApprovalsNever && a != berth.ApprovalsAlways {
				return fmt.Errorf("--approvals must be never or always, not %q", a)
			}
			if r.dir == "" && (r.apply || cmd.Flags().Changed("dir")) {
				return errors.New("--dir must name a folder, and --apply needs it")
			}
			if err := errors.Join(checkFiles(r.files), r.source.apply(&r.newChat)); err != nil {
				return err
			}
			r.message = strings.Join(args, " ")
			r.piped = r.message == "-" || len(args) == 0 && !term.IsTerminal(int(os.Stdin.Fd()))
			r.message, err = r.readMessage(cmd.Context())
			return err
		},
		RunE: withClient(opts, r.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&r.chatID, "chat", "", "go on with this chat")
	flags.StringVar(&r.newChat.Agent, "agent", "", "a named agent of berth.toml")
	flags.StringSliceVar((*[]string)(&r.newChat.Network), "network", nil, "where the sandbox may connect: none, packages, public, or a list of hosts")
	flags.StringVar((*string)(&r.newChat.CLI), "cli", "", "codex, gemini or claude")
	flags.StringVar(&r.newChat.Model, "model", "", "the model (default: the CLI's choice)")
	flags.StringVar(&r.newChat.Instructions, "instructions", "", "instructions to add to the CLI's own")
	flags.StringVar(&r.newChat.SnapshotID, "snapshot", "", "the snapshot to start from")
	flags.StringVar((*string)(&r.newChat.Approvals), "approvals", "", "never, or always: ask before each command and edit that no rule matches")
	addRuleFlags(flags, &r.newChat.Rules)
	flags.StringArrayVar(&r.files, "file", nil, "a file to send with the message, into ./uploads; it may be repeated")
	flags.StringVar(&r.dir, "dir", "", "send this folder's files, or with --chat those that have changed, and print the patch")
	flags.BoolVar(&r.apply, "apply", false, "apply the patch to the folder of --dir, unless that would overwrite an edit")
	flags.BoolVar(&r.json, "json", false, "print the events, one JSON object to a line")
	flags.StringVar(&r.newChat.Dir, "cwd", "", "the directory of the workspace in which the agent works")
	r.source.addTo(cmd)
	flags.AddFlag(opts.flags.Lookup("scripted"))
	for _, name := range []string{"agent", "network", "model", "instructions", "snapshot", "approvals", "allow", "ask", "deny", "cwd"} {
		cmd.MarkFlagsMutuallyExclusive("chat", name)
	}
	return cmd
}

func (r *runner) readMessage(ctx context.Context) (string, error) {
	message := r.message
	if r.piped {
		var input []byte
		read := make(chan error, 1)
		go func() { // The read cannot be interrupted, so this ends with the program.
			var err error
			input, err = io.ReadAll(io.LimitReader(os.Stdin, 8<<20)) // far above the server's limit
			read <- err
		}()
		select {
		case err := <-read:
			if err != nil {
				return "", err
			}
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
		message = strings.TrimRight(strings.TrimPrefix(string(input), "\ufeff"), "\r\n")
	}
	switch {
	case strings.TrimSpace(message) == "":
		return "", errors.New("the message is blank: give it as an argument, or on standard input")
	case !utf8.ValidString(message):
		return "", errors.New("the message is not UTF-8 text")
	}
	return message, nil
}

func (r *runner) run(ctx context.Context, client *berth.Client, _ []string) error {
	info, err := client.Server(ctx)
	switch {
	case err != nil:
		return err
	case info.Scripted && info.Temporary && !r.Scripted:
		return errors.New("another command is running the scripted model on this data directory: wait for it, or use another --data-dir")
	case info.Scripted:
		fmt.Fprintln(os.Stderr, scriptedWarning)
	case r.Scripted:
		return errors.New("--scripted was given, but the server that is running uses real models: stop it, or use another --data-dir")
	}
	warnIfStale(r.options)
	if r.dir != "" {
		if r.folder, err = r.readFolder(ctx); err != nil {
			return err
		}
		defer r.folder.Close()
	}
	chat, err := r.openChat(ctx, client)
	if err != nil {
		return err
	}
	finished, started, err := r.converse(ctx, chat)
	refusal, refused := errors.AsType[*berth.Error](err)
	if refused && refusal.Code == "missing_api_key" {
		err = fmt.Errorf("%w. This chat runs %s. Set its key where the server starts, or try --scripted", err, chat.CLI)
	}
	if refused && refusal.Code == "cancelled" { // before the turn began
		err = exitInterrupted
	}
	if (refused || errors.Is(err, errUpload)) && !started && r.chatID == "" {
		err = errors.Join(err, chat.Delete(context.WithoutCancel(ctx)))
	}
	if err != nil {
		return err
	}
	err = r.returnWork(ctx, chat, finished)
	fmt.Fprintln(os.Stderr, dim(fmt.Sprintf("%s · %s · %d tokens in, %d out · go on with: berth run %s--chat %s",
		chat.CLI, describeEnding(finished), finished.Usage.InputTokens, finished.Usage.OutputTokens, r.repeatFlags(), chat.ID)))
	switch {
	case finished.Error != nil:
		return errors.Join(finished.Error, err)
	case finished.Status == event.Cancelled:
		return exitInterrupted
	}
	return err
}

// repeatFlags returns the flags that another command needs to find this one's chat.
func (r *runner) repeatFlags() (flags string) {
	for _, name := range []string{"config", "data-dir"} {
		if flag := r.flags.Lookup(name); flag.Changed {
			flags += shellquote.Join("--"+name, flag.Value.String()) + " "
		}
	}
	if r.Scripted {
		flags += "--scripted "
	}
	if r.dir != "" {
		flags += shellquote.Join("--dir", r.dir) + " "
	}
	if r.apply {
		flags += "--apply "
	}
	return flags
}

func (r *runner) openChat(ctx context.Context, client *berth.Client) (*berth.Chat, error) {
	if r.chatID == "" {
		return newChat(ctx, client, r.newChat)
	}
	chat, err := client.Chat(ctx, r.chatID)
	if err == nil && r.newChat.CLI != "" && !strings.EqualFold(string(r.newChat.CLI), string(chat.CLI)) {
		err = fmt.Errorf("chat %s runs %s, not %s", chat.ID, chat.CLI, r.newChat.CLI)
	}
	return chat, err
}

// converse shows a turn to its end. When ctx ends it cancels the turn, and goes on reading.
func (r *runner) converse(ctx context.Context, chat *berth.Chat) (finished event.TurnFinished, started bool, err error) {
	if err := r.sendFolder(ctx, chat); err != nil {
		return finished, false, err
	}
	message, err := r.attach(ctx, chat)
	defer func() {
		if _, refused := errors.AsType[*berth.Error](err); (refused || errors.Is(err, errUpload)) && !started && r.chatID != "" {
			removeUploads(context.WithoutCancel(ctx), chat, message)
		}
	}()
	if err != nil {
		return finished, false, err
	}
	answer := os.Stdout
	if r.folder != nil { // Standard output is the patch's.
		answer = os.Stderr
	}
	show, approvals := newPrinter(r.json, answer), newApprover(chat, r.piped)
	steady := context.WithoutCancel(ctx)
	message.IdempotencyKey = rand.Text()
	own := berth.CancelOptions{IdempotencyKey: message.IdempotencyKey}
	begun := make(chan struct{})
	sending, sent := context.WithCancel(steady)
	var canceller sync.WaitGroup
	defer canceller.Wait()
	defer sent()
	canceller.Go(func() {
		// The first cancel ends a wait for a sandbox. It may overtake the message, so a second follows the turn's start.
		for _, due := range []<-chan struct{}{ctx.Done(), begun} {
			select {
			case <-due:
				if err := chat.CancelTurn(sending, own); err != nil && sending.Err() == nil {
					fmt.Fprintln(os.Stderr, "berth: cancel:", err)
				}
			case <-sending.Done():
				return
			}
		}
	})
	for e, err := range chat.SendMessage(steady, message) {
		if err != nil {
			return finished, started, err
		}
		if !started {
			first, _ := e.Data.(event.TurnStarted)
			started, r.turn, r.attached = true, e.Turn, first.Files
			close(begun)
			if err := showDropped(steady, chat, e.Seq, show); err != nil {
				fmt.Fprintln(os.Stderr, "berth: cannot tell whether files were dropped before this turn:", err)
			}
		}
		err := show(e)
		if q, ok := e.Data.(event.CallRequested); ok && q.Kind == event.Approval && err == nil {
			err = approvals.ask(ctx, q)
		}
		if err != nil {
			return finished, started, errors.Join(err, chat.CancelTurn(steady, own))
		}
		finished, _ = e.Data.(event.TurnFinished)
	}
	return finished, started, nil
}

// showDropped shows the files.dropped events between the last turn's end and
// the event numbered start, since no turn's stream has them.
func showDropped(ctx context.Context, chat *berth.Chat, start int64, show func(event.Event) error) error {
	if start == 1 {
		return nil
	}
	const lookBack = 100
	var dropped []event.Event
	for e, err := range chat.Events(ctx, max(0, start-1-lookBack)) {
		if err != nil {
			return err
		}
		if e.Seq >= start {
			break
		}
		switch e.Data.(type) {
		case event.TurnFinished:
			dropped = nil
		case event.FilesDropped:
			dropped = append(dropped, e)
		}
	}
	for _, e := range dropped {
		if err := show(e); err != nil {
			return err
		}
	}
	return nil
}
