package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/driver"
	"github.com/berth/berth/internal/driver/claude"
	"github.com/berth/berth/internal/driver/codex"
	"github.com/berth/berth/internal/driver/gemini"
)

// A bareCLI is a one-shot run with its fastest honest settings.
type bareCLI struct {
	driver.Info
	model      string // pinned on both sides, where "auto" would add a call
	args, env  string
	configPath string
	config     string // URL stands for the model's
}

var bareCLIs = []bareCLI{
	{
		Info: codex.Driver{}.Info(), args: "exec --json --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox -",
		configPath: ".codex/config.toml", config: `model_provider = "bench"
check_for_update_on_startup = false
analytics.enabled = false
features = { plugins = false, apps = false }
model_providers.bench = { name = "bench", base_url = "URL/v1", env_key = "CODEX_API_KEY", wire_api = "responses" }`,
	},
	{
		Info: gemini.Driver{}.Info(), model: "gemini-2.5-flash", args: "--output-format stream-json --approval-mode yolo",
		env:        "GEMINI_CLI_NO_RELAUNCH=true GEMINI_CLI_TRUST_WORKSPACE=true METADATA_SERVER_DETECTION=none",
		configPath: ".gemini/settings.json", config: `{"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-flash"},
"privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}}`,
	},
	{
		Info: claude.Driver{}.Info(), args: "-p --output-format stream-json --verbose --include-partial-messages --dangerously-skip-permissions",
		env: "IS_SANDBOX=1 CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", configPath: ".claude/settings.json", config: "{}",
	},
}

func firstText(ctx context.Context, r *rig) (rows []row, _ error) {
	for _, cli := range bareCLIs {
		first := row{work: "first text, new chat, " + cli.Name, baseline: "bare one-shot CLI"}
		later := row{work: "first text, later turn, " + cli.Name, baseline: first.baseline, target: 0.5}
		for round := -1; round < r.rounds; round++ { // The first only warms the page cache.
			bare, err := cli.firstText(ctx, r)
			if err != nil {
				return nil, err
			}
			began := time.Now()
			chat, err := r.NewChat(ctx, berth.ChatOptions{CLI: berth.CLI(cli.Name), Model: cli.model})
			if err != nil {
				return nil, err
			}
			cold, err1 := timeTurn(ctx, chat, "TEXT", began)
			warm, err2 := timeTurn(ctx, chat, "TEXT", time.Now())
			if err := errors.Join(err1, err2, chat.Delete(ctx)); err != nil {
				return nil, err
			}
			if round >= 0 {
				first.ours, later.ours = append(first.ours, cold.firstText), append(later.ours, warm.firstText)
				first.theirs = append(first.theirs, bare)
			}
		}
		later.theirs = first.theirs
		rows = append(rows, first, later)
	}
	return rows, nil
}

// A timing holds the milliseconds from a turn's request to some of its events.
type timing struct{ firstText, lastText, finished float64 }

func timeTurn(ctx context.Context, chat *berth.Chat, message string, began time.Time) (t timing, _ error) {
	for e, err := range chat.Send(ctx, message) {
		if err != nil {
			return t, err
		}
		switch d := e.Data.(type) {
		case event.TextDelta:
			if t.lastText = since(began); t.firstText == 0 {
				t.firstText = t.lastText
			}
		case event.TurnFinished:
			if t.finished = since(began); d.Status != event.Completed || t.firstText == 0 {
				return t, fmt.Errorf("a turn ended %s with no answer: %w", d.Status, d.Error)
			}
		}
	}
	return t, nil
}

// firstText runs the very files that the sandboxes run, in a fresh home.
func (cli bareCLI) firstText(ctx context.Context, r *rig) (float64, error) {
	programs, _ := filepath.Glob(filepath.Join(r.dataDir(), "layers/tools_*/root/opt/berth/node_modules", cli.Executable))
	if len(programs) == 0 {
		return 0, fmt.Errorf("the server has not installed %s", cli.Name)
	}
	home, err := os.MkdirTemp(r.dir, "home")
	if err != nil {
		return 0, err
	}
	config, work := filepath.Join(home, cli.configPath), filepath.Join(home, "work")
	if err := errors.Join(os.Mkdir(work, 0o700), os.Mkdir(filepath.Dir(config), 0o700),
		os.WriteFile(config, []byte(strings.ReplaceAll(cli.config, "URL", r.model.URL)), 0o600)); err != nil {
		return 0, err
	}
	cmd := exec.CommandContext(ctx, programs[0], strings.Fields(cli.args)...)
	cmd.Dir, cmd.Stdin = work, strings.NewReader("TEXT")
	cmd.Env = append(append(r.modelEnv(), strings.Fields(cli.env)...), "HOME="+home, "PATH="+os.Getenv("PATH"))
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return 0, err
	}
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	var took float64
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if took == 0 && strings.Contains(lines.Text(), `"Hello `) {
			took = since(began)
		}
	}
	if err := cmd.Wait(); err != nil || took == 0 {
		return 0, fmt.Errorf("bare %s gave no answer: %w", cli.Name, err)
	}
	return took, nil
}
