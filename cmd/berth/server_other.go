//go:build !linux

package main

import (
	"context"
	"errors"
)

var errNeedsLinux = errors.New("a berth server needs Linux: run one there, and set BERTH_URL and BERTH_TOKEN")

func runInsideSandbox([]string) (inside bool, err error) { return false, nil }

func startServer(context.Context, options) (*server, error) { return nil, errNeedsLinux }

func migrate(context.Context, options, string) error { return errNeedsLinux }

func hostChecks(options) []check {
	return []check{{name: "Linux", run: func(context.Context) (string, error) { return "", errNeedsLinux }}}
}

type node struct{}
