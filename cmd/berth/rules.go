package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
)

// addRuleFlags adds --allow, --ask and --deny, each of which appends to list.
func addRuleFlags(flags *pflag.FlagSet, list *[]event.Rule) {
	for action, what := range map[event.Action]string{event.Allow: "run without asking", event.Ask: "ask about", event.Deny: "refuse"} {
		flags.Func(string(action), "a `rule` for what to "+what+": COMMAND, path:PATTERN or tool:SERVER.TOOL; it may be repeated", func(text string) error {
			rule := event.Rule{Action: action}
			switch kind, pattern, found := strings.Cut(text, ":"); {
			case found && kind == "path":
				rule.Path = pattern
			case found && kind == "tool":
				rule.Tool = pattern
			default:
				rule.Command = strings.TrimPrefix(text, "command:")
			}
			*list = append(*list, rule)
			return nil
		})
	}
}

// rememberedCommands returns the commands of "berth chats" for remembered answers.
func rememberedCommands(opts *options) []*cobra.Command {
	var asJSON bool
	list := &cobra.Command{
		Use: "remembered CHAT", Short: "List the answers to approvals that hold again in a chat", Args: cobra.ExactArgs(1),
		RunE: withChat(opts, func(ctx context.Context, chat *berth.Chat, _ []string) error {
			answers, err := chat.RememberedAnswers(ctx)
			if err != nil || asJSON {
				return cmp.Or(err, printEach(answers))
			}
			table := newTable()
			fmt.Fprintln(table, "ID\tANSWER\tFOR")
			for _, a := range answers {
				answer := "never"
				if a.Approved {
					answer = "always"
				}
				fmt.Fprintf(table, "%s\t%s\t%q\n", a.ID, answer, cmp.Or(a.Command, a.Path, a.Tool))
			}
			return table.Flush()
		}),
	}
	addJSONFlag(&asJSON, list)
	return []*cobra.Command{list, {
		Use: "forget CHAT ANSWER", Short: "Remove one of a chat's remembered answers", Args: cobra.ExactArgs(2),
		RunE: withChat(opts, func(ctx context.Context, chat *berth.Chat, args []string) error {
			return chat.ForgetAnswer(ctx, args[0])
		}),
	}}
}

// describeDecision says what has settled an approval with no question, or returns "" for the chat's default.
func describeDecision(d event.ApprovalDecided) string {
	var reasons []string
	for _, rule := range d.Rules {
		reasons = append(reasons, "the rule "+rule.String())
	}
	if d.Remembered {
		reasons = append(reasons, "an earlier answer")
	}
	switch {
	case len(reasons) == 0:
		return ""
	case d.Approved:
		return "approved by " + strings.Join(reasons, " and ")
	}
	return "denied by " + strings.Join(reasons, " and ")
}
