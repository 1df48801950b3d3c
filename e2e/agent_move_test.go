package e2e

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

func moved(t *testing.T, chat *berth.Chat, to berth.VersionRef) *berth.Chat {
	t.Helper()
	return tb.Must(chat.Update(t.Context(), berth.ChatPatch{AgentVersion: to}))(t)
}

func serviceNames(t *testing.T, chat *berth.Chat) (names []string) {
	for _, s := range tb.Must(chat.Services(t.Context()))(t) {
		names = append(names, s.Name)
	}
	return names
}

// offered returns which of some client tools a chat's agent can call.
func offered(t *testing.T, chat *berth.Chat, tools ...string) []string {
	t.Helper()
	return slices.DeleteFunc(slices.Clone(tools), func(tool string) bool {
		return !strings.Contains(say(t, chat, "MCP client."+tool+" {}", answering(t, chat, output(`"answered"`))).Text(), "answered")
	})
}

func TestAChatMovesToAnotherVersion(t *testing.T) {
	t.Parallel()
	s, ctx := sharedServer(t).as(t, unique()), t.Context()
	sleeper := func(name string) berth.Service {
		return berth.Service{Name: name, Cmd: "sleep", Args: []string{"1000"}}
	}
	oldTool, newTool, ownTool := unique(), unique(), unique()
	s.putAgent(t, "a", berth.AgentSpec{
		Model: "one", Effort: event.Efforts()[0], Approvals: berth.ApprovalsNever, Env: map[string]string{"OLD": "1", "BOTH": "1", "OWN": "1", "DROPPED": "1"},
		Services: []berth.Service{sleeper("old"), sleeper("dropped")}, Tools: berth.AgentTools{Client: []berth.AgentClientTool{{Name: oldTool}}},
		Rules: []event.Rule{{Action: event.Deny, Command: "old"}}, Setup: []string{"echo one > /made"},
	})
	chat := s.chat(t, berth.ChatOptions{Agent: "a", Model: "one", Env: map[string]string{"OWN": "1"}, Services: []berth.Service{sleeper("own")}})
	tb.Must(chat.Update(ctx, berth.ChatPatch{Env: map[string]*string{"DROPPED": new("own at first")}}))(t)
	tb.Must(chat.Update(ctx, berth.ChatPatch{Env: map[string]*string{"DROPPED": nil}, Approvals: berth.ApprovalsNever, Tools: &berth.Tools{Client: []berth.ClientTool{{Name: ownTool}}}}))(t)
	tb.Check(t, chat.RemoveService(ctx, "dropped"))
	tb.Equal(t, "the tools before", offered(t, chat, oldTool, newTool, ownTool), []string{oldTool, ownTool})

	s.putAgent(t, "a", berth.AgentSpec{
		Model: "two", Approvals: berth.ApprovalsAlways, Env: map[string]string{"NEW": "2", "BOTH": "2", "OWN": "2", "DROPPED": "2"},
		Services: []berth.Service{sleeper("new"), sleeper("dropped")}, Tools: berth.AgentTools{Client: []berth.AgentClientTool{{Name: newTool}}},
		Setup: []string{"echo two > /made"},
	})
	const show = "echo $OLD,$NEW,$BOTH,$OWN,$DROPPED $(cat /made)"
	now := moved(t, chat, berth.Latest)
	tb.Equal(t, "its settings", fmt.Sprint(now.AgentVersion, now.Model, now.Effort, now.Approvals, now.AgentRules), fmt.Sprint(2, "one", event.Effort(""), berth.ApprovalsNever, []event.Rule{}))
	tb.Equal(t, "its variables and files", shell(t, chat, show), ",2,2,1, one")
	tb.Equal(t, "its services", serviceNames(t, chat), []string{"new", "own"})
	tb.Equal(t, "its tools", offered(t, chat, oldTool, newTool, ownTool), []string{newTool, ownTool})
	moved(t, chat, 1)
	tb.Equal(t, "its variables after a move back", shell(t, chat, show), "1,,1,1, one")

	earlier := unique()
	say(t, chat, "TEXT "+earlier)
	s.putAgent(t, "a", berth.AgentSpec{CLI: berth.Claude})
	_, err := chat.Update(ctx, berth.ChatPatch{AgentVersion: 3})
	refused(t, err, 409, "cli_mismatch", "Fork")
	fork := tb.Must(chat.Fork(ctx, berth.ForkOptions{AgentVersion: 3}))(t)
	tb.Equal(t, "the CLI of a fork", fork.CLI, berth.Claude)
	tb.Equal(t, "what it is told of the conversation", told(t, fork, earlier), []string{earlier})
	_, err = s.chat(t, berth.ChatOptions{}).Update(ctx, berth.ChatPatch{AgentVersion: 1})
	refused(t, err, 422, "invalid_request", "named agent")
}

func TestAForkMovesToAnotherSnapshot(t *testing.T) {
	t.Parallel()
	s, ctx := sharedServer(t).as(t, unique()), t.Context()
	version := func(word string) berth.AgentSpec {
		return berth.AgentSpec{Setup: []string{fmt.Sprintf("git init -q; mkdir lib; for f in /made kept edited deleted lib/%[1]s; do echo %[1]s > $f; done; git add .; git commit -qm %[1]s", word)}}
	}
	s.putAgent(t, "a", version("one"))
	chat := s.chat(t, berth.ChatOptions{Agent: "a"})
	first := "SHELL echo mine > edited; rm deleted; mv lib moved; git add -A; git commit -qm mine # " + unique()
	say(t, chat, first)
	saved := say(t, chat, "SHELL echo later > later").SnapshotID
	s.putAgent(t, "a", version("two"))

	fork := tb.Must(chat.Fork(ctx, berth.ForkOptions{AgentVersion: berth.Latest}))(t)
	const show = "echo $(cat /made kept edited moved/one; ls; git log --format=%s)"
	tb.Equal(t, "the original", shell(t, chat, show), "one one mine one edited kept later moved mine one")
	tb.Check(t, chat.Delete(ctx))
	tb.Equal(t, "the fork", shell(t, fork, show), "two two mine one edited kept later moved mine one")
	tb.Contains(t, "its memory", say(t, fork, "RECALL").Text(), first)
	tb.Equal(t, "the diff of its first own turn", string(tb.Must(fork.TurnDiff(ctx, 3, ""))(t)), "")
	again := tb.Must(fork.Fork(ctx, berth.ForkOptions{}))(t)
	tb.Check(t, fork.Rewind(ctx, 0))
	tb.Equal(t, "its start", shell(t, fork, "echo $(cat /made edited deleted)"), "two two two")
	tb.Check(t, fork.Delete(ctx))
	s.request(t, "GET", "/v1/snapshots/"+saved, "").is(t, 200, `"in_use":true`) // The copied events link to its files.
	tb.Equal(t, "a fork of the fork", shell(t, again, "cat /made"), "two")

	// What the chat has of a repository or a renamed directory is not mixed with the new snapshot's.
	s.putAgent(t, "packed", berth.AgentSpec{Setup: []string{version("one").Setup[0] + "; git gc -q"}})
	chat = s.chat(t, berth.ChatOptions{Agent: "packed"})
	say(t, chat, "SHELL mv lib moved; git add -A")
	s.putAgent(t, "packed", version("two"))
	fork = tb.Must(chat.Fork(ctx, berth.ForkOptions{AgentVersion: 2}))(t)
	tb.Equal(t, "its repository and its directory", shell(t, fork, "echo $(git log --format=%s; ls moved)"), "one one")

	own := tb.Must(s.Build(ctx, berth.Build{Steps: []berth.Step{sh("echo own > kept")}}, nil))(t)
	fork = tb.Must(s.chat(t, berth.ChatOptions{Agent: "a", SnapshotID: own.SnapshotID}).Fork(ctx, berth.ForkOptions{AgentVersion: 2}))(t)
	tb.Equal(t, "a fork of a chat with its own snapshot", shell(t, fork, "echo $(cat /made kept)"), "two own")
}

// Each CLI reads the agent's instructions from a file of its own, and may keep them in its session.
func TestAChatMovesToNewInstructions(t *testing.T) {
	t.Parallel()
	s := sharedBinary(t).as(t, unique())
	everyCLI(t, func(t *testing.T, cli berth.CLI) {
		ctx, name := t.Context(), string(cli)
		old, next, own, project := "Sign as "+unique(), "Sign as "+unique(), "Greet as "+unique(), "Build as "+unique()
		spec := berth.AgentSpec{CLI: cli, Instructions: old, Files: []berth.AgentFile{{Path: "AGENTS.md", Content: &project}}}
		s.putAgent(t, name, spec)
		chat := s.chat(t, berth.ChatOptions{Agent: name, Instructions: own})
		tb.Equal(t, "at first", told(t, chat, old, next, own, project), []string{old, own, project})
		spec.Instructions = next
		s.putAgent(t, name, spec)
		fork := tb.Must(chat.Fork(ctx, berth.ForkOptions{AgentVersion: 2}))(t)
		moved(t, chat, 2)
		tb.Equal(t, "after the move", told(t, chat, old, next, own, project), []string{next, own, project})
		tb.Check(t, chat.Rewind(ctx, 1))
		tb.Equal(t, "after a rewind", told(t, chat, old, next, own, project), []string{next, own, project})
		tb.Equal(t, "the notices of a resumed session", say(t, chat, "TEXT").notices(), "")
		tb.Equal(t, "in a fork", told(t, fork, old, next, own, project), []string{next, own, project})
		spec.Instructions = ""
		s.putAgent(t, name, spec)
		moved(t, chat, 3)
		tb.Equal(t, "with none", told(t, chat, old, next, own, project), []string{own, project})
	})
}

func TestAChatFromBeforeVersionsMoves(t *testing.T) {
	t.Parallel()
	old, next, tool := "Sign as "+unique(), "Sign as "+unique(), unique()
	s := configured(t, fmt.Sprintf("[agents.a]\ninstructions = %q\nenv = { A = '1', B = '1' }\ntools.client = [{ name = %q }]", old, tool), onSQLite)
	chat := s.chat(t, berth.ChatOptions{Agent: "a", Env: map[string]string{"B": "own"}})
	say(t, chat, "TEXT")
	built := tb.Must(s.Build(t.Context(), berth.Build{Steps: []berth.Step{sh("echo own > first")}}, nil))(t)
	withFiles := s.chat(t, berth.ChatOptions{Agent: "a", SnapshotID: built.SnapshotID})
	tb.Check(t, s.stop())
	database := tb.Must(sql.Open("sqlite", s.dir+"/berth.db"))(t)
	tb.Must(database.ExecContext(t.Context(), `UPDATE chats SET settings = json_remove(settings, '$.agent_version', '$.inheritance')`))(t)
	tb.Check(t, database.Close())
	s.args = append(s.args, withConfig(t, fmt.Sprintf("[agents.a]\ninstructions = %q\nenv = { A = '2', B = '2' }", next)))
	s.start(t)

	tb.Equal(t, "its version", tb.Must(chat.Update(t.Context(), berth.ChatPatch{Tools: &berth.Tools{Client: []berth.ClientTool{}}}))(t).AgentVersion, 0)
	tb.Equal(t, "before the move", append(told(t, chat, old, next), offered(t, chat, tool)...), []string{old, tool})
	moved(t, chat, berth.Latest)
	tb.Equal(t, "after the move", append(told(t, chat, old, next), offered(t, chat, tool)...), []string{next})
	tb.Equal(t, "its variables", shell(t, chat, "echo $A $B"), "2 own")
	tb.Equal(t, "its own first files, in a fork", shell(t, tb.Must(withFiles.Fork(t.Context(), berth.ForkOptions{AgentVersion: 2}))(t), "cat first"), "own")
}
