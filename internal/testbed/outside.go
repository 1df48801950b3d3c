package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// ErrSkipped says that the machine lacks something.
var ErrSkipped = errors.New("skipped")

// Outside lets a program that is not a test start this package's servers. They end when f does.
func Outside(ctx context.Context, f func(testing.TB) error) (err error) {
	defer func() {
		r := recover()
		if s, ok := r.(stopped); ok {
			err = s.error
		}
		if err = errors.Join(err, cleanUp()); r != nil && err == nil {
			panic(r)
		}
	}()
	if err := open(); err != nil {
		return err
	}
	return f(outside{ctx: ctx})
}

type stopped struct{ error }

// outside has those methods of [testing.TB] that the servers use.
type outside struct {
	testing.TB
	ctx context.Context
}

func (o outside) Context() context.Context        { return o.ctx }
func (outside) Helper()                           {}
func (outside) Name() string                      { return filepath.Base(os.Args[0]) }
func (outside) Fatal(args ...any)                 { panic(stopped{errors.New(fmt.Sprint(args...))}) }
func (outside) Fatalf(format string, args ...any) { panic(stopped{fmt.Errorf(format, args...)}) }
func (outside) Skip(args ...any) {
	panic(stopped{fmt.Errorf("%w: %s", ErrSkipped, fmt.Sprint(args...))})
}
