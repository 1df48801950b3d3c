package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/storage/fs/layer"
)

func builds(ctx context.Context, r *rig) ([]row, error) {
	cached := row{work: "cached Prepare: a file and npm install", baseline: "the same, not cached"}
	seal := row{work: "seal 500 MB", baseline: "sync of the same data", target: 1.3}
	deep := row{work: "new chat and a command, on 200 builds", baseline: "on the default snapshot"}
	var top string
	err := errors.Join(
		cached.sample(min(r.rounds, 5), func() (float64, float64, error) { return cachedPrepare(ctx, r) }),
		seal.sample(min(r.rounds, 8), func() (float64, float64, error) { return sealing(ctx, r, len(seal.ours)) }),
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

// sealing times from a step's last output to the snapshot's id. The sides take
// turns to go first, and delete nothing, since both disturb a disk's next write.
func sealing(ctx context.Context, r *rig, round int) (ours, theirs float64, _ error) {
	const write = "head -c 500000000 /dev/zero > big; echo written"
	sides := []func() error{
		func() error {
			var written time.Time
			build := berth.Build{Steps: []berth.Step{{Cmd: "sh", Args: []string{"-ec", write}}}, NoCache: true}
			_, err := r.Build(ctx, build, func(e berth.BuildEvent) {
				if e.Type == "step.output" {
					written = time.Now()
				}
			})
			ours = since(written)
			return err
		},
		func() (err error) {
			cmd := exec.CommandContext(ctx, "sh", "-ec", write)
			if cmd.Dir, err = os.MkdirTemp(r.dir, "sync"); err == nil {
				err = cmd.Run()
			}
			if err == nil {
				theirs, err = timed(func() error { return layer.Sync(r.dir) })
			}
			return err
		},
	}
	err := errors.Join(layer.Sync(r.dir), sides[round%2](), sides[1-round%2]())
	return ours, theirs, err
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
