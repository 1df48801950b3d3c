package berth

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
)

// A Service is a program that runs whenever its sandbox does, such as a dev server. It must stay in the foreground.
type Service struct {
	Name string            `json:"name" toml:"name"`
	Cmd  string            `json:"cmd" toml:"cmd" doc:"The program. No shell is involved."`
	Args []string          `json:"args,omitempty" toml:"args"`
	Env  map[string]string `json:"env,omitempty" toml:"env" doc:"On top of the chat's or the sandbox's. No reply has it."`
	Dir  string            `json:"cwd,omitempty" toml:"cwd" doc:"Relative to /workspace. By default, where the chat works."`
	Port int               `json:"port,omitempty" toml:"port" minimum:"0" maximum:"65535" doc:"It is ready once this port answers, which it also gets as PORT."`
}

// A ServiceState is how a service is doing.
type ServiceState string

// The states of a service.
const (
	ServiceStopped  ServiceState = "stopped" // Its chat is parked, or its plain sandbox has stopped.
	ServiceStarting ServiceState = "starting"
	ServiceReady    ServiceState = "ready"
	ServiceFailed   ServiceState = "failed"
)

// ServiceInfo is a service with its state.
type ServiceInfo struct {
	Name  string       `json:"name"`
	Cmd   string       `json:"cmd"`
	Args  []string     `json:"args,omitempty"`
	Dir   string       `json:"cwd,omitempty"`
	Port  int          `json:"port,omitempty"`
	State ServiceState `json:"state" enum:"stopped,starting,ready,failed"`
	Error string       `json:"error,omitempty" doc:"Why it has failed."`
}

// Services lists the services, with their states. It wakes no sandbox.
func (w *Workspace) Services(ctx context.Context) ([]ServiceInfo, error) {
	var list struct{ Services []ServiceInfo }
	err := w.client.call(ctx, http.MethodGet, w.path("/services"), nil, &list)
	return list.Services, err
}

// AddService adds a service, in place of any with its name, and starts it. It does not wait until that is ready.
func (w *Workspace) AddService(ctx context.Context, s Service) (info ServiceInfo, err error) {
	err = w.client.call(ctx, http.MethodPost, w.path("/services"), s, &info)
	return info, err
}

// RestartService starts a service afresh. It does not wait until that is ready.
func (w *Workspace) RestartService(ctx context.Context, name string) (info ServiceInfo, err error) {
	err = w.client.call(ctx, http.MethodPost, w.servicePath(name)+"/restart", nil, &info)
	return info, err
}

// RemoveService ends a service, and forgets it.
func (w *Workspace) RemoveService(ctx context.Context, name string) error {
	return w.client.call(ctx, http.MethodDelete, w.servicePath(name), nil, nil)
}

// ServiceLog copies the end of a service's output to out. With follow it goes on, until ctx ends, the service is removed or the sandbox moves to another node.
func (w *Workspace) ServiceLog(ctx context.Context, name string, follow bool, out io.Writer) error {
	resp, err := w.client.send(ctx, http.MethodGet, w.servicePath(name)+"/logs?follow="+strconv.FormatBool(follow), nil, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	for dec := json.NewDecoder(resp.Body); ; {
		var line struct{ Text string }
		if err := dec.Decode(&line); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if _, err := io.WriteString(out, line.Text); err != nil {
			return err
		}
	}
}

func (w *Workspace) servicePath(name string) string {
	return w.path("/services/" + url.PathEscape(name))
}
