package server

import "context"

// A Check tests one requirement that a server has of its host. Its error says how to fix the problem.
type Check struct {
	Name     string
	Optional bool
	Run      func(context.Context) (found string, err error)
}
