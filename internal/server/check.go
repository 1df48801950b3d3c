package server

import "context"

// A Check is one thing that a server needs of its host. Its error gives the remedy.
type Check struct {
	Name     string
	Optional bool
	Run      func(context.Context) (found string, err error)
}
