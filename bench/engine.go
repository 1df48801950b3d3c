package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/berth/berth/internal/testbed"
)

const (
	image        = "busybox:1"
	engineScript = "bench/engine.sh" // The benchmark runs in the repository's root.
)

// An engine is a Docker that has the image.
type engine struct {
	client string // the docker command
	socket string
	config string // an empty directory, in place of the user's settings
	api    *http.Client
	close  func() error
}

// findEngine returns the Docker that DOCKER_HOST names, or else a private one. Its error says why there is neither.
func findEngine(ctx context.Context, r *rig) (*engine, error) {
	dir := filepath.Join(r.dir, "docker")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	e := &engine{client: "docker", config: filepath.Join(dir, "config"), close: func() error { return nil }}
	e.api = &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", e.socket)
	}}}
	var local bool
	if e.socket, local = strings.CutPrefix(os.Getenv("DOCKER_HOST"), "unix://"); local {
		if _, err := e.docker(ctx, "image", "inspect", image); err == nil {
			return e, nil
		}
	}
	if err := e.startPrivate(dir); err != nil {
		return nil, fmt.Errorf("DOCKER_HOST names no local engine with %s, and %w", image, err)
	}
	return e, nil
}

func (e *engine) startPrivate(dir string) error {
	tools := filepath.Join(testbed.CacheDir(), "bench-docker")
	e.client, e.socket = filepath.Join(tools, "usr/bin/docker"), filepath.Join(dir, "docker.sock")
	var log strings.Builder
	cmd := exec.Command("bash", engineScript, tools, dir, image)
	cmd.Env, cmd.Stderr = testbed.Environ(), &log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that Ctrl-C does not cut its cleaning short
	stdin, err1 := cmd.StdinPipe()
	stdout, err2 := cmd.StdoutPipe()
	if err := errors.Join(err1, err2, cmd.Start()); err != nil {
		return err
	}
	e.close = func() error {
		_ = stdin.Close()
		if err := cmd.Wait(); err != nil {
			said := strings.TrimSpace(log.String())
			return fmt.Errorf("%s (%w)", said[strings.LastIndex(said, "\n")+1:], err)
		}
		return nil
	}
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		return cmp.Or(e.close(), err)
	}
	return nil
}

// docker runs the client, and returns what it printed.
func (e *engine) docker(ctx context.Context, args ...string) (string, error) {
	var log strings.Builder
	cmd := exec.CommandContext(ctx, e.client, args...)
	cmd.Env, cmd.Stderr = []string{"DOCKER_HOST=unix://" + e.socket, "DOCKER_CONFIG=" + e.config}, &log
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("docker %s: %w: %s", args[0], err, &log)
	}
	return strings.TrimSpace(string(out)), err
}

// run is "docker run" with its fastest settings.
func (e *engine) run(ctx context.Context, args ...string) (string, error) {
	return e.docker(ctx, slices.Concat([]string{"run", "--network=none", "--log-driver=none", "--pull=never"}, args)...)
}

// remove deletes a container or an image, even after an interrupt: the engine may be the user's.
func (e *engine) remove(ctx context.Context, kind, id string) error {
	_, err := e.docker(context.WithoutCancel(ctx), kind, "rm", "--force", id)
	return err
}

// call makes a request of the API, and reads the reply to its end.
func (e *engine) call(ctx context.Context, method, path string, body object, reply any) error {
	resp, err := request(ctx, e.api, method, "http://docker"+path, body, http.Header{})
	if err != nil {
		return err
	}
	defer resp.Close()
	content, err := io.ReadAll(resp)
	if err != nil || reply == nil {
		return err
	}
	return json.Unmarshal(content, reply)
}

// exec times a command in a container. Asking for its exit code is left out of the time.
func (e *engine) exec(ctx context.Context, container string, args ...string) (float64, error) {
	var made struct{ ID string }
	took, err := timed(func() error {
		if err := e.call(ctx, http.MethodPost, "/containers/"+container+"/exec", object{"Cmd": args, "AttachStdout": true}, &made); err != nil {
			return err
		}
		return e.call(ctx, http.MethodPost, "/exec/"+made.ID+"/start", object{}, nil)
	})
	if err != nil {
		return 0, err
	}
	var ended struct{ ExitCode *int }
	err = await(ctx, "Docker has an exit code", func() (bool, error) {
		err := e.call(ctx, http.MethodGet, "/exec/"+made.ID+"/json", nil, &ended)
		return ended.ExitCode != nil, err
	})
	if err == nil && *ended.ExitCode != 0 {
		err = fmt.Errorf("%s: exit code %d", args, *ended.ExitCode)
	}
	return took, err
}
