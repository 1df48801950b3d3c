package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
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
	perTurn turnFlags
	budget  budgetFlags
	files   []string
	skills  []string
	json    bool
	message string
	piped   bool // The message came from standard input.

	whenBusy  event.WhenBusy
	questions bool

	dir    string
	apply  bool
	folder *folder.Folder // of dir

	turn     int      // the last that has ended
	attached []string // the paths of the message's files, once its turn has started
}

func runCommand(opts *options) *cobra.Command {
	r := runner{options: opts}
	cmd := &cobra.Command{
		Use:   "run [MESSAGE]",
		Short: "Send an agent a message, and show its work",
		Long: `Send an agent a message, and show its work. With no MESSAGE, or with "-", it is read from standard input.

The answer goes to standard output, and the rest to standard error. Ctrl-C cancels the turn.
The exit code is 0 if the turn completed, 1 if it failed, and 130 if it was cancelled.

At a terminal, a line that you type while the agent works is queued, and runs next. Begin it with /steer to have it join
the running turn, or with /interrupt to stop that turn first. The command then ends with the last such message's turn,
and Ctrl-C also takes back those that wait.

With --dir, the agent works on a copy of the files that git tracks or would add, without .env and .env.*. Standard
output then has only the patch: all of the agent's work that the folder lacks.`,
		Example: `  berth run "Write a script that counts the words in a file"
  berth run --chat chat_abc "Now add a test"
  berth run --chat chat_abc --when-busy steer "Use tabs, not spaces"
  berth run --dir . --apply "Fix the failing test"
  berth run --output-schema review.json "Review the last commit"
  git diff | berth run --cli claude`,
		PreRunE: func(cmd *cobra.Command, args []string) (err error) {
			if a := r.newChat.Approvals; a != "" && a != berth.ApprovalsNever && a != berth.ApprovalsAlways {
				return fmt.Errorf("--approvals must be never or always, not %q", a)
			}
			if w := r.whenBusy; w != "" && (r.chatID == "" || !slices.Contains([]event.WhenBusy{event.Queue, event.Steer, event.Interrupt, event.Reject}, w)) {
				return errors.New("--when-busy must be queue, steer, interrupt or reject, and needs --chat")
			}
			if r.questions {
				r.newChat.Tools.Questions = &r.questions
			}
			if r.dir == "" && (r.apply || cmd.Flags().Changed("dir")) {
				return errors.New("--dir must name a folder, and --apply needs it")
			}
			if err := errors.Join(checkFiles(r.files), r.source.apply(&r.newChat), r.perTurn.read(cmd.Flags()), r.readSkills()); err != nil {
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
	flags.StringVar(&r.newChat.Agent, "agent", "", "a named agent")
	flags.Var(versionFlag{&r.newChat.AgentVersion}, "agent-version", "its version, a number or latest; with --chat, move that chat to the version's instructions, tools and settings")
	flags.StringSliceVar((*[]string)(&r.newChat.Network), "network", nil, "where the sandbox may connect: none, packages, public, or a list of hosts")
	flags.StringVar((*string)(&r.newChat.CLI), "cli", "", `one of those that "berth clis" lists, such as codex`)
	flags.StringVar(&r.newChat.Provider, "provider", "", "the model provider, which also decides the CLI: openai, google, anthropic, or one of berth.toml")
	flags.StringVar(&r.newChat.Model, "model", "", "the model (default: the provider's, or the CLI's choice)")
	flags.StringVar(&r.newChat.Instructions, "instructions", "", "instructions to add to the CLI's own")
	flags.StringVar(&r.newChat.SnapshotID, "snapshot", "", "the snapshot to start from")
	flags.StringVar((*string)(&r.newChat.Approvals), "approvals", "", "never, or always: ask before each command and edit that no rule matches")
	addRuleFlags(flags, &r.newChat.Rules)
	flags.BoolVar(&r.questions, "questions", false, "let the agent ask questions, which you answer here")
	flags.StringVar((*string)(&r.whenBusy), "when-busy", "", "if the chat of --chat is running a turn: queue, steer, interrupt or reject (default: reject)")
	flags.StringArrayVar(&r.files, "file", nil, "a file to send with the message, into ./uploads; it may be repeated")
	flags.StringArrayVar(&r.skills, "skill", nil, "a folder with a SKILL.md, or a folder of those; it may be repeated")
	flags.StringVar(&r.dir, "dir", "", "send this folder's files, or with --chat those that have changed, and print the patch")
	flags.BoolVar(&r.apply, "apply", false, "apply the patch to the folder of --dir, unless that would overwrite an edit")
	flags.BoolVar(&r.json, "json", false, "print the events, one JSON object to a line")
	flags.StringVar(&r.newChat.Dir, "cwd", "", "the directory of the workspace in which the agent works")
	flags.StringVar(&r.newChat.User, "user", "", "your own name for the person whose chat it is, by which usage and budgets go")
	r.source.addTo(cmd)
	r.perTurn.addTo(flags)
	r.budget.addTo(flags)
	flags.AddFlag(opts.flags.Lookup("scripted"))
	for _, name := range []string{"agent", "network", "provider", "model", "instructions", "snapshot", "approvals", "allow", "ask", "deny", "questions", "cwd", "user", "skill"} {
		cmd.MarkFlagsMutuallyExclusive("chat", name)
	}
	cmd.MarkFlagsMutuallyExclusive("chat", "git", "archive")
	cmd.MarkFlagsMutuallyExclusive("dir", "git", "archive")
	cmd.MarkFlagsMutuallyExclusive("dir", "when-busy")
	return cmd
}

func (r *runner) readSkills() error {
	for _, dir := range r.skills {
		skills, err := berth.ReadSkills(os.DirFS(dir))
		if err != nil {
			return fmt.Errorf("--skill %s: %w", dir, err)
		}
		r.newChat.Skills = append(r.newChat.Skills, skills...)
	}
	return nil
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
	case info.Scripted && r.newChat.Provider != "":
		fmt.Fprintln(os.Stderr, "The scripted model stands in for the providers openai, google and anthropic. Any other is real.")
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
	if refused && refusal.Code == "cancelled" || errors.Is(err, berth.ErrWithdrawn) { // before the turn began
		err = exitInterrupted
	}
	if (refused || errors.Is(err, errUpload)) && !started && r.chatID == "" {
		err = errors.Join(err, chat.Delete(context.WithoutCancel(ctx)))
	}
	if err != nil {
		return err
	}
	err = r.returnWork(ctx, chat, finished)
	fmt.Fprintln(os.Stderr, dim(fmt.Sprintf("%s · %s · %s · go on with: berth run %s--chat %s",
		chat.CLI, describeEnding(finished), describeTokens(finished), r.repeatFlags(), chat.ID)))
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
		r.newChat.Budget = r.budget.over(nil)
		return newChat(ctx, client, r.newChat)
	}
	chat, err := client.Chat(ctx, r.chatID)
	if err != nil {
		return nil, err
	}
	if r.newChat.CLI != "" && !strings.EqualFold(string(r.newChat.CLI), string(chat.CLI)) {
		return nil, fmt.Errorf("chat %s runs %s, not %s", chat.ID, chat.CLI, r.newChat.CLI)
	}
	if version := r.newChat.AgentVersion; version != 0 {
		if version == berth.Latest { // A move to a number needs no build.
			warnOfBuild(ctx, client, chat, version)
		}
		if chat, err = chat.Update(ctx, berth.ChatPatch{AgentVersion: version}); err != nil {
			return nil, err
		}
	}
	return chat, r.budget.update(ctx, chat)
}

// converse shows a turn to its end, and those of the messages that are typed meanwhile. When ctx ends it cancels
// them, and goes on reading. It returns the end of the last, with the usage of all.
func (r *runner) converse(ctx context.Context, chat *berth.Chat) (finished event.TurnFinished, started bool, err error) {
	if err := r.sendFolder(ctx, chat); err != nil {
		return finished, false, err
	}
	message, err := r.attach(ctx, chat)
	defer func() {
		_, refused := errors.AsType[*berth.Error](err)
		_, failed := errors.AsType[*event.Failure](err)
		if (refused || failed || errors.Is(err, errUpload) || errors.Is(err, berth.ErrWithdrawn)) && !started && r.chatID != "" {
			removeUploads(context.WithoutCancel(ctx), chat, message)
		}
	}()
	if err != nil {
		return finished, false, err
	}
	answer := os.Stdout
	if r.folder != nil || r.perTurn.schema != nil { // Standard output is the patch's, or the result's.
		answer = os.Stderr
	}
	show, typed := newPrinter(r.json, answer), &outbox{chat: chat, keys: newKeyboard(r.piped), flags: r.perTurn}
	steady := context.WithoutCancel(ctx)
	first, own, err := r.send(steady, chat, message)
	if err != nil {
		return finished, false, err
	}
	cancel := func(ctx context.Context) error { return errors.Join(typed.cancel(ctx), chat.CancelTurn(ctx, own)) }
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
				if err := cancel(sending); err != nil && sending.Err() == nil {
					fmt.Fprintln(os.Stderr, "berth: cancel:", err)
				}
			case <-sending.Done():
				return
			}
		}
	})
	defer typed.stopListening()
	for e, err := range typed.follow(steady, first) {
		if err != nil {
			return finished, started, err
		}
		if !started {
			first, _ := e.Data.(event.TurnStarted)
			started, r.attached = true, first.Files
			close(begun)
			if err := showDropped(steady, chat, e.Seq, show); err != nil {
				fmt.Fprintln(os.Stderr, "berth: cannot tell whether files were dropped before this turn:", err)
			}
			typed.offer(steady)
		}
		if next, ok := e.Data.(event.TurnStarted); ok && r.turn != 0 && !r.json {
			show = newPrinter(false, answer)
			fmt.Fprintln(os.Stderr, bold("> "+printable(next.Message)))
		}
		err := show(e)
		if q, ok := e.Data.(event.CallRequested); ok && q.Kind.ForPerson() && err == nil {
			err = typed.paused(steady, func() error { return askPerson(ctx, chat, typed.keys, e.Seq, q) })
		}
		if err != nil {
			return finished, started, errors.Join(err, cancel(steady))
		}
		if end, ok := e.Data.(event.TurnFinished); ok {
			if err := r.printResult(end.Result); err != nil {
				return finished, started, errors.Join(err, cancel(steady))
			}
			end.Usage.Add(finished.Usage)
			finished, r.turn = end, e.Turn
			if end.Error != nil && !typed.closeIfDone() {
				fmt.Fprintln(os.Stderr, "berth:", printable(end.Error.Message))
			}
		}
	}
	return finished, started, nil
}

// send starts the run's first turn, or with --when-busy posts its message. It returns the events, and the name by which to cancel.
func (r *runner) send(ctx context.Context, chat *berth.Chat, message berth.Message) (iter.Seq2[event.Event, error], berth.CancelOptions, error) {
	if r.whenBusy == "" {
		message.IdempotencyKey = rand.Text()
		return chat.SendMessage(ctx, message), berth.CancelOptions{IdempotencyKey: message.IdempotencyKey}, nil
	}
	posted, err := chat.Post(ctx, berth.Post{Message: message, WhenBusy: r.whenBusy})
	if err == nil && chat.Running {
		fmt.Fprintln(os.Stderr, dim("the chat is busy, so the message waits; Ctrl-C takes it back"))
	}
	return chat.FollowMessage(ctx, posted), berth.CancelOptions{MessageID: posted.ID}, err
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
