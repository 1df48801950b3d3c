package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/layer"
)

// A trial takes one sample of each side.
type trial func() (ours, theirs float64, err error)

func (r *row) sample(rounds int, t trial) error {
	for range rounds {
		ours, theirs, err := t()
		if err != nil {
			return fmt.Errorf("%s: %w", r.work, err)
		}
		r.ours, r.theirs = append(r.ours, ours), append(r.theirs, theirs)
	}
	return nil
}

func timed(f func() error) (float64, error) {
	began := time.Now()
	err := f()
	return since(began), err
}

func builds(ctx context.Context, r *rig) ([]row, error) {
	cached := row{work: "cached Prepare: a file and npm install", baseline: "the same, not cached"}
	seal := row{work: "seal 500 MB", baseline: "sync of the same data", target: 1.3}
	deep := row{work: "new chat and a command, on 200 builds", baseline: "on the default snapshot"}
	var top string
	err := errors.Join(
		cached.sample(min(r.rounds, 5), func() (float64, float64, error) { return cachedPrepare(ctx, r) }),
		seal.sample(min(r.rounds, 7), func() (float64, float64, error) { return sealing(ctx, r) }),
		deep.sample(r.rounds, func() (_, _ float64, err error) {
			if top == "" {
				top, err = stack(ctx, r, 200)
			}
			ours, err1 := firstCommand(ctx, r, top)
			theirs, err2 := firstCommand(ctx, r, berth.DefaultSnapshot)
			return ours, theirs, errors.Join(err, err1, err2)
		}),
	)
	return []row{cached, seal, deep}, err
}

func cachedPrepare(ctx context.Context, r *rig) (hit, miss float64, err error) {
	content := []byte(rand.Text())
	prepare := func() error {
		return r.NewAgent(berth.Codex, berth.DefaultSnapshot).AddFiles(berth.File{Path: "/app/data.json", Content: content}).
			RunCommands(berth.Command{Cmd: "npm", Args: []string{"install", "lodash"}}).Prepare(ctx)
	}
	miss, err1 := timed(prepare)
	hit, err2 := timed(prepare)
	return hit, miss, errors.Join(err1, err2)
}

// sealing times from a step's last output to the snapshot's id.
func sealing(ctx context.Context, r *rig) (ours, theirs float64, err error) {
	const write = "head -c 500000000 /dev/zero > big; echo written"
	if err := layer.Sync(r.dir); err != nil {
		return 0, 0, err
	}
	var written time.Time
	step := berth.Step{Cmd: "sh", Args: []string{"-ec", write}}
	result, err := r.Build(ctx, berth.Build{Steps: []berth.Step{step}, NoCache: true}, func(e berth.BuildEvent) {
		if e.Type == "step.output" {
			written = time.Now()
		}
	})
	ours = since(written)

	cmd := exec.CommandContext(ctx, "sh", "-ec", write)
	cmd.Dir = r.dir
	if err := errors.Join(err, cmd.Run()); err != nil {
		return 0, 0, err
	}
	theirs, err = timed(func() error { return layer.Sync(r.dir) })
	return ours, theirs, errors.Join(err, os.Remove(filepath.Join(r.dir, "big")), r.DeleteSnapshot(ctx, result.SnapshotID))
}

func stack(ctx context.Context, r *rig, n int) (string, error) {
	agent := r.NewAgent(berth.Codex, berth.DefaultSnapshot)
	for i := range n {
		if err := agent.AddFiles(berth.File{Path: fmt.Sprint("file", i)}).Prepare(ctx); err != nil {
			return "", err
		}
	}
	return agent.SnapshotID(), nil
}

func firstCommand(ctx context.Context, r *rig, snapshotID string) (float64, error) {
	began := time.Now()
	chat, err := r.NewChat(ctx, berth.ChatOptions{SnapshotID: snapshotID})
	if err != nil {
		return 0, err
	}
	err = shell(ctx, chat, "true")
	took := since(began)
	return took, errors.Join(err, chat.Delete(ctx))
}

func shell(ctx context.Context, chat *berth.Chat, script string) error {
	code, err := chat.Exec(ctx, berth.Command{Cmd: "sh", Args: []string{"-ec", script}}, berth.Stdio{Stderr: os.Stderr})
	if err == nil && code != 0 {
		err = fmt.Errorf("%s: exit code %d", script, code)
	}
	return err
}
