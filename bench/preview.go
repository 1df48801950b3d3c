package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth"
)

// parkedPreview compares the first byte of a parked chat's Vite app with that of the same Vite, started on the host.
func parkedPreview(ctx context.Context, r *rig) ([]row, error) {
	const install = `echo '<h1>Hello</h1>' > index.html; echo {} > package.json; npm install --no-audit --no-fund --loglevel=error vite@8.4.6`
	vite, err := nodeService("node_modules/vite/bin/vite.js", "--host=127.0.0.1", "--port")
	if err != nil {
		return nil, err
	}
	project := filepath.Join(r.dir, "project")
	if err := errors.Join(os.Mkdir(project, 0o700), exec.CommandContext(ctx, "sh", "-ec", `cd "$0"; `+install, project).Run()); err != nil {
		return nil, err
	}
	chat, get, err := r.previewed(ctx, install, vite)
	if err != nil {
		return nil, err
	}
	outside := func() (took float64, err error) {
		began := time.Now()
		err = serveOutside(ctx, project, vite, func(func() error) error {
			took = since(began)
			return nil
		})
		return took, err
	}
	result := row{work: "first byte of a parked chat's Vite app", baseline: "Vite's own start, outside", margin: 100}
	err = result.alternate(r.rounds, r.whenParked(ctx, chat, func() (float64, error) { return timed(get) }), r.whenParked(ctx, chat, outside))
	return []row{result}, err
}

// previewRequest compares requests, one after another on one connection, of a server in a sandbox and of the same on the host.
func previewRequest(ctx context.Context, r *rig) ([]row, error) {
	server, err := nodeService("-e", `http.createServer((_, reply) => reply.end("x".repeat(2000))).listen(process.argv[1], "127.0.0.1")`)
	if err != nil {
		return nil, err
	}
	_, inside, err := r.previewed(ctx, "true", server)
	if err != nil {
		return nil, err
	}
	each := func(get func() error) side {
		return func() (_ float64, err error) {
			const requests = 200
			began := time.Now()
			for i := 0; i < requests && err == nil; i++ {
				err = get()
			}
			return since(began) / requests, err
		}
	}
	result := row{work: "a request through a preview", baseline: "straight to the same server, outside", margin: 1}
	err = serveOutside(ctx, r.dir, server, func(outside func() error) error { return result.alternate(r.rounds, each(inside), each(outside)) })
	return []row{result}, err
}

// nodeService returns one whose last argument is its port, which is free on the host too.
func nodeService(args ...string) (berth.Service, error) {
	free, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return berth.Service{}, err
	}
	port := free.Addr().(*net.TCPAddr).Port
	return berth.Service{Name: "web", Cmd: "node", Args: append(args, strconv.Itoa(port)), Port: port}, free.Close()
}

// previewed returns a chat that has run a script and then a service, and a function that gets its preview's front page.
func (r *rig) previewed(ctx context.Context, script string, service berth.Service) (*berth.Chat, func() error, error) {
	chat, err := r.NewChat(ctx, berth.ChatOptions{})
	if err == nil {
		err = shell(ctx, chat, script)
	}
	if err == nil {
		_, err = chat.AddService(ctx, service)
	}
	if err != nil {
		return nil, nil, err
	}
	preview, err := chat.NewPreview(ctx, berth.PreviewOptions{Port: service.Port})
	if err != nil {
		return nil, nil, err
	}
	jar, _ := cookiejar.New(nil) // It never fails.
	client := &http.Client{Jar: jar, Transport: &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) { // Go does not resolve names below localhost.
			_, port, _ := net.SplitHostPort(address)
			return new(net.Dialer).DialContext(ctx, network, "127.0.0.1:"+port)
		},
	}}
	front := preview.URL[:strings.Index(preview.URL, "/.berth")]
	return chat, func() error { return fetch(ctx, client, front) }, fetch(ctx, client, preview.URL)
}

// serveOutside runs a service on the host, and calls use as soon as that has answered.
func serveOutside(ctx context.Context, dir string, service berth.Service, use func(get func() error) error) error {
	ctx, stop := context.WithTimeout(ctx, 10*time.Minute)
	defer stop()
	cmd := exec.CommandContext(ctx, service.Cmd, service.Args...)
	cmd.Dir = dir
	if _, err := cmd.StdinPipe(); err != nil { // Vite ends with its input.
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer func() { stop(); _ = cmd.Wait() }()
	client := &http.Client{Transport: new(http.Transport)}
	get := func() error { return fetch(ctx, client, fmt.Sprint("http://127.0.0.1:", service.Port)) }
	for get() != nil && ctx.Err() == nil {
		time.Sleep(2 * time.Millisecond)
	}
	return cmp.Or(ctx.Err(), use(get))
}

func fetch(ctx context.Context, client *http.Client, url string) error {
	body, err := request(ctx, client, http.MethodGet, url, nil, http.Header{})
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, body)
	return errors.Join(err, body.Close())
}
