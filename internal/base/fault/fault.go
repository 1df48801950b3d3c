// Package fault defines the errors that a client is meant to see. Any other
// error is berth's own, and is logged rather than shown.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

// Kind classifies an error by what the caller can do about it. Each API dialect maps it to an HTTP status.
type Kind int

// The kinds of fault.
const (
	Failed       Kind = iota // the work was tried and went wrong
	Malformed                // the request cannot be parsed
	Invalid                  // the request parses, but is not acceptable
	Unauthorized             // it has no valid key
	Forbidden                // it asks for more than the operator allows
	NotFound
	Conflict // it clashes with work in progress
	Stale    // what it would replace is not what it says
	TooLarge
	Unconfigured // the operator must supply something first
	Busy         // try again shortly
	Unavailable  // try again later
)

// An Error has a stable code for programs and a message for people.
type Error struct {
	Kind    Kind
	Code    string
	Message string
	// Problems, if set, break Message down by field.
	Problems []Problem
}

// A Problem is what is wrong with one field of a request.
type Problem struct{ Field, Message string }

// Fields returns an [Invalid] error that lists problems, or nil if there are none.
func Fields(problems []Problem) error {
	if len(problems) == 0 {
		return nil
	}
	messages := make([]string, len(problems))
	for i, p := range problems {
		messages[i] = p.Message
	}
	return &Error{Kind: Invalid, Code: "invalid_request", Message: strings.Join(messages, " "), Problems: problems}
}

func (e *Error) Error() string { return e.Message }

// New returns an error of kind k.
func (k Kind) New(code, format string, args ...any) *Error {
	return &Error{Kind: k, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Is reports whether err holds an [Error] of kind k.
func (k Kind) Is(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Kind == k
}

// Code returns the code of the [Error] in err, or "" if it holds none.
func Code(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}

// BadRequest returns the [Invalid] error of a request that has no more exact code.
func BadRequest(format string, args ...any) error {
	return Invalid.New("invalid_request", format, args...)
}
