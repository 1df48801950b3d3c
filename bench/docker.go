package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/berth/berth"
)

// A contest holds what both sides of the Docker rows work on.
type contest struct {
	*rig
	engine    *engine
	container string      // live
	sandbox   string      // live, as a path
	chat      *berth.Chat // live
}

func besideDocker(ctx context.Context, r *rig) (rows []row, err error) {
	c := &contest{rig: r}
	var missing error
	if c.engine, missing = findEngine(ctx, r); missing == nil {
		defer func() { err = errors.Join(err, c.engine.close()) }()
		if c.container, err = c.engine.run(ctx, "--detach", image, "sleep", "3600"); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, c.engine.remove(ctx, "container", c.container)) }()
	}
	if c.sandbox, err = c.create(ctx); err != nil {
		return nil, err
	}
	if c.chat, err = codexChat(ctx, r); err != nil {
		return nil, err
	}
	settled := func(s func(context.Context) (float64, error)) side {
		return func() (float64, error) {
			if err := r.awaitSpares(ctx, 0); err != nil {
				return 0, err
			}
			settle()
			return s(ctx)
		}
	}
	for _, t := range []struct {
		row          row
		ours, theirs func(context.Context) (float64, error)
	}{
		{row{work: "create a sandbox, run `true`, destroy it", baseline: "`docker run --rm`", speedup: 15}, c.oneOff, c.dockerOneOff},
		{row{work: "exec in a live sandbox, over HTTP", baseline: "Docker's exec, over its API", speedup: 10}, c.exec, c.dockerExec},
		{row{work: "durable checkpoint of a 1 MB change", baseline: "`docker commit`", speedup: 5}, c.checkpoint, c.dockerCheckpoint},
		{row{work: "fork of a chat with 10 MB of its own, to a first command", baseline: "`docker commit` and `run`", speedup: 8}, c.fork, c.dockerFork},
	} {
		theirs := settled(t.theirs)
		if missing != nil {
			theirs, t.row.baseline = nil, fmt.Sprintf("%s is missing: %v", t.row.baseline, missing)
		}
		if err := t.row.alternate(r.rounds, settled(t.ours), theirs); err != nil {
			return nil, err
		}
		rows = append(rows, t.row)
	}
	return rows, nil
}

const sandboxes = "/vercel/v1/sandboxes"

// A plainReply is the last value that a route for plain sandboxes sent.
type plainReply struct {
	Sandbox struct{ ID, Status string }
	Command struct{ ExitCode *int }
}

func (c *contest) post(ctx context.Context, path string, body object) (reply plainReply, _ error) {
	resp, err := c.open(ctx, http.MethodPost, path, body)
	if err != nil {
		return reply, err
	}
	defer resp.Close()
	for dec := json.NewDecoder(resp); ; {
		if err := dec.Decode(&reply); errors.Is(err, io.EOF) {
			return reply, nil
		} else if err != nil {
			return reply, err
		}
	}
}

func (c *contest) create(ctx context.Context) (path string, _ error) {
	made, err := c.post(ctx, sandboxes, object{"timeout": time.Hour.Milliseconds()})
	return sandboxes + "/" + made.Sandbox.ID, err
}

func (c *contest) runTrue(ctx context.Context, sandbox string) error {
	ran, err := c.post(ctx, sandbox+"/cmd", object{"command": "true", "wait": true})
	if code := ran.Command.ExitCode; err == nil && (code == nil || *code != 0) {
		return errors.New("true did not exit with 0")
	}
	return err
}

func (c *contest) oneOff(ctx context.Context) (float64, error) {
	return timed(func() error {
		sandbox, err := c.create(ctx)
		if err == nil {
			err = c.runTrue(ctx, sandbox)
		}
		if err != nil {
			return err
		}
		stopped, err := c.post(ctx, sandbox+"/stop", nil)
		if err == nil && stopped.Sandbox.Status != "stopped" {
			return fmt.Errorf("after a stop, the sandbox is %q", stopped.Sandbox.Status)
		}
		return err
	})
}

func (c *contest) dockerOneOff(ctx context.Context) (float64, error) {
	began := time.Now()
	_, err := c.engine.run(ctx, "--rm", image, "true")
	return since(began), err
}

func (c *contest) exec(ctx context.Context) (float64, error) {
	return timed(func() error { return c.runTrue(ctx, c.sandbox) })
}

func (c *contest) dockerExec(ctx context.Context) (float64, error) {
	return c.engine.exec(ctx, c.container, "true")
}

// A change fills one file with new random data, which neither side has seen before. Its first line tells it from others.
type change struct {
	tag  string
	size int
}

func newChange(size int) change { return change{rand.Text(), size} }

func (c change) write() string {
	return fmt.Sprintf("echo %s > data; head -c %d /dev/urandom >> data", c.tag, c.size-len(c.tag)-1)
}

func (c change) check() string { return "read -r tag < data; test $tag = " + c.tag }

// turn has the agent make a change, and returns the time from its last text to the turn's end.
func (c *contest) turn(ctx context.Context, change change) (float64, error) {
	t, err := timeTurn(ctx, c.chat, "SHELL "+change.write(), time.Now())
	if err != nil {
		return 0, err
	}
	file, err := c.chat.OpenFileAt(ctx, "data", berth.Latest)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	saved, err := io.ReadAll(file)
	if err == nil && (len(saved) != change.size || !bytes.HasPrefix(saved, []byte(change.tag))) {
		err = errors.New("the checkpoint lacks the change")
	}
	return t.finished - t.lastText, err
}

// commit makes a change in the container, and times "docker commit".
func (c *contest) commit(ctx context.Context, change change) (id string, took float64, err error) {
	if _, err := c.engine.exec(ctx, c.container, "sh", "-ec", change.write()); err != nil {
		return "", 0, err
	}
	began := time.Now()
	id, err = c.engine.docker(ctx, "commit", c.container)
	return id, since(began), err
}

func (c *contest) checkpoint(ctx context.Context) (float64, error) {
	return c.turn(ctx, newChange(1e6))
}

func (c *contest) dockerCheckpoint(ctx context.Context) (float64, error) {
	id, took, err := c.commit(ctx, newChange(1e6))
	if err != nil {
		return 0, err
	}
	return took, c.engine.remove(ctx, "image", id)
}

// fork leaves out the checkpoint, which every turn has made before anyone asks for a fork.
func (c *contest) fork(ctx context.Context) (float64, error) {
	change := newChange(10e6)
	if _, err := c.turn(ctx, change); err != nil {
		return 0, err
	}
	settle()
	began := time.Now()
	fork, err := c.chat.Fork(ctx, berth.ForkOptions{})
	if err != nil {
		return 0, err
	}
	err = shell(ctx, fork, change.check())
	took := since(began)
	return took, errors.Join(err, fork.Delete(ctx))
}

func (c *contest) dockerFork(ctx context.Context) (float64, error) {
	change := newChange(10e6)
	id, took, err := c.commit(ctx, change)
	if err != nil {
		return 0, err
	}
	name := "berth-bench-" + change.tag
	began := time.Now()
	_, err = c.engine.run(ctx, "--name="+name, id, "sh", "-ec", change.check())
	took += since(began)
	return took, errors.Join(err, c.engine.remove(ctx, "container", name), c.engine.remove(ctx, "image", id))
}
