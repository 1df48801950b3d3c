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
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/claude"
	"github.com/berth/berth/internal/agent/driver/codex"
	"github.com/berth/berth/internal/agent/driver/gemini"
	"github.com/berth/berth/internal/agent/install"
	"github.com/berth/berth/internal/testbed"
)

// A bareCLI runs on the host, with its fastest honest settings and the tools that berth's driver asks for.
type bareCLI struct {
	driver.Info
	model                string // pinned on both sides, where "auto" would add a call
	oneShot, resume      string // arguments
	env                  string
	configPath           string
	config               string // URL stands for the model's
	startCost, replyCost int    // for [rig.fewer]: of a row that starts it in each round, and of a long reply
	warm                 protocol
}

const (
	codexExec   = "exec --json --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox"
	geminiPrint = "--output-format stream-json --approval-mode yolo"
	claudePrint = "-p --output-format stream-json --verbose --include-partial-messages --dangerously-skip-permissions " +
		"--tools=Bash,Edit,Write,NotebookEdit,Read,Glob,Grep,Task,Skill,WebFetch,WebSearch"
)

var bareCLIs = []bareCLI{
	{
		Info: codex.Driver{}.Info(), oneShot: codexExec + " -", resume: codexExec + " resume --last -", warm: codexProtocol, startCost: 1, replyCost: 3,
		configPath: ".codex/config.toml", config: `model_provider = "bench"
check_for_update_on_startup = false
analytics.enabled = false
features = { plugins = false, apps = false, goals = false }
model_providers.bench = { name = "bench", base_url = "URL/v1", env_key = "CODEX_API_KEY", wire_api = "responses" }`,
	},
	{
		Info: gemini.Driver{}.Info(), model: "gemini-2.5-flash", oneShot: geminiPrint, resume: geminiPrint + " --resume latest", warm: geminiProtocol,
		env: "GEMINI_CLI_NO_RELAUNCH=true GEMINI_CLI_TRUST_WORKSPACE=true METADATA_SERVER_DETECTION=none", startCost: 3, replyCost: 3,
		configPath: ".gemini/settings.json", config: `{"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-flash"},
"privacy": {"usageStatisticsEnabled": false}, "tools": {"shell": {"enableInteractiveShell": false}},
"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "sessionRetention": {"enabled": false}}}`,
	},
	{
		Info: claude.Driver{}.Info(), oneShot: claudePrint, resume: claudePrint + " --continue", warm: claudeProtocol, startCost: 1, replyCost: 2,
		env:        "IS_SANDBOX=1 CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1",
		configPath: ".claude/settings.json", config: "{}",
	},
}

func (cli bareCLI) chatOptions() berth.ChatOptions {
	return berth.ChatOptions{CLI: berth.CLI(cli.Name), Model: cli.model}
}

// installCLIs keeps the CLIs' installs out of the first samples.
func installCLIs(ctx context.Context, binary string) error {
	binary, err := filepath.Abs(binary)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, binary, "install")
	for _, cli := range bareCLIs {
		cmd.Args = append(cmd.Args, cli.Name)
	}
	cmd.Dir, cmd.Env, cmd.Stderr = "/", testbed.Environ(), os.Stderr // where there is no berth.toml
	return cmd.Run()
}

// A home is where a bare CLI runs.
type home struct {
	cli          bareCLI
	program, dir string
	env          []string
}

// newHome prepares to run the very files that the sandboxes run.
func (cli bareCLI) newHome(r *rig) (*home, error) {
	dir, err := os.MkdirTemp(r.dir, "home")
	if err != nil {
		return nil, err
	}
	h := &home{cli: cli, program: install.Cache(testbed.CacheDir()).Program(cli.Info), dir: filepath.Join(dir, "work")}
	h.env = append(append(r.modelEnv(), strings.Fields(cli.env)...), "HOME="+dir, "PATH="+os.Getenv("PATH"))
	config := filepath.Join(dir, cli.configPath)
	return h, errors.Join(os.Mkdir(h.dir, 0o700), os.Mkdir(filepath.Dir(config), 0o700),
		os.WriteFile(config, []byte(strings.ReplaceAll(cli.config, "URL", r.model.URL)), 0o600))
}

func (h *home) command(ctx context.Context, args string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, h.program, strings.Fields(args)...)
	cmd.Dir, cmd.Env = h.dir, h.env
	return cmd
}

// runOnce runs the CLI to its end, and returns the time to the first line that has want.
func (h *home) runOnce(ctx context.Context, args, prompt, want string) (float64, error) {
	cmd := h.command(ctx, args)
	cmd.Stdin = strings.NewReader(prompt)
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
		if took == 0 && strings.Contains(lines.Text(), want) {
			took = since(began)
		}
	}
	if err := cmd.Wait(); err != nil || took == 0 {
		return 0, errors.Join(fmt.Errorf("bare %s did not answer %s", h.cli.Name, want), err)
	}
	return took, nil
}

// greeting is how the scripted model's answer to TEXT begins, in JSON.
const greeting = `"Hello `

// oneShots returns a side that times one-shot runs. They share a home, as a user's do, so only the first pays for setting it up.
func (cli bareCLI) oneShots(ctx context.Context, r *rig) side {
	h, err := cli.newHome(r)
	return func() (float64, error) {
		if err != nil {
			return 0, err
		}
		settle()
		return h.runOnce(ctx, cli.oneShot, "TEXT", greeting)
	}
}
