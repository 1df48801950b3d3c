package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/tools"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/ident"
	"github.com/berth/berth/internal/base/workspace"
	"github.com/berth/berth/internal/sandbox/service"
)

const (
	serviceInstructions = " To run a dev server or anything else that must keep running, use the tool add_service of the MCP server %s, and not the shell: " +
		"only a service comes back after the sandbox has slept, and the user previews it by its port. restart_service and service_log go with it."

	serviceWait = time.Minute            // for a service that the agent has started
	bannerWait  = 100 * time.Millisecond // A server says where it listens just after it has begun to.
	logForAgent = 8 << 10
)

// useServiceTool carries out one of the agent's tools for services.
func (t *turn) useServiceTool(ctx context.Context, began Chat, tool string, input json.RawMessage) (string, error) {
	var spec service.Spec
	if err := json.Unmarshal(input, &spec); err != nil {
		return "", fault.BadRequest("The input cannot be read: %v", err)
	}
	c, err := t.Reload(ctx, began)
	h := t.Handle(c)
	switch {
	case err != nil:
	case t.message.plans() && tool != tools.ServiceLog:
		err = errPlanning
	case tool == tools.AddService:
		if began.Settings.guarded() {
			err = t.approveService(ctx, c, spec)
		}
		if err == nil {
			_, err = h.AddService(ctx, spec)
		}
	case tool == tools.RestartService:
		_, err = h.RestartService(ctx, spec.Name)
	default:
		_, err = h.Service(spec.Name)
	}
	if fault.Code(err) == "service_not_found" {
		names := make([]string, len(c.Settings.Services))
		for i, known := range c.Settings.Services {
			names[i] = known.Name
		}
		err = fault.NotFound.New("service_not_found", "%v There are: %s.", err, cmp.Or(strings.Join(names, ", "), "none"))
	}
	if err != nil {
		return "", err
	}

	running := h.Supervisor()
	status, _ := running.Status(spec)
	if tool != tools.ServiceLog {
		waiting, stop := context.WithTimeout(ctx, serviceWait)
		defer stop()
		status = running.Await(waiting, spec)
		time.Sleep(bannerWait)
	}
	var output string
	if log := running.Log(spec.Name); log != nil {
		output, _, _ = log.Read(0)
	}
	return fmt.Sprintf("The service %s is %s. %s\nThe end of its log:\n%s", spec.Name, status.State, status.Error, output[max(0, len(output)-logForAgent):]), nil
}

// approveService asks for a service's command as for any other.
func (t *turn) approveService(ctx context.Context, c Chat, spec service.Spec) error {
	if err := service.Check([]service.Spec{spec}); err != nil {
		return err
	}
	var words []string
	for _, name := range slices.Sorted(maps.Keys(spec.Env)) {
		words = append(words, name+"="+spec.Env[name])
	}
	line := shellquote.Join(slices.Concat(words, []string{spec.Cmd}, spec.Args)...)
	tool := event.ToolStarted{
		ID: ident.New("tool"), Name: "service", Kind: event.Command,
		Input: driver.JSON(driver.Object{"command": line, "service": spec.Name, "cwd": workspace.Abs(cmp.Or(spec.Dir, c.Settings.Dir, workspace.Dir))}),
	}
	t.events.Emit(tool)
	decided := make(chan string, 1)
	t.approve(tool, func(denial string) { decided <- denial })
	select {
	case denial := <-decided:
		t.events.Emit(event.ToolFinished{ID: tool.ID, Output: cmp.Or(denial, "It runs as the service "+spec.Name+"."), IsError: denial != ""})
		if denial != "" {
			return fault.BadRequest("%s", denial)
		}
		return nil
	case <-ctx.Done():
		return errCancelled
	}
}
