package server

import (
	"context"
	"errors"
)

// A Check tests one requirement that a server has of its host. Its error says how to fix the problem.
type Check struct {
	Name     string
	Optional bool
	Run      func(context.Context) (found string, err error)
}

func failedCheck(name string, err error) Check {
	return Check{Name: name, Run: func(context.Context) (string, error) { return "", err }}
}

// noteCheck returns a check that only says something.
func noteCheck(name, text string) Check {
	c := failedCheck(name, errors.New(text))
	c.Optional = true
	return c
}
