package catalog

import (
	"context"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway/model"
)

// absent stands in for the driver of a CLI that has left berth.toml. Its chats can do all but take a turn.
type absent string

func (a absent) Info() driver.Info {
	return driver.Info{Name: string(a), Title: string(a), API: model.OpenAI, SessionFiles: func(string) []string { return nil }}
}

func (a absent) Start(context.Context, *sandbox.Sandbox, driver.Options) (driver.Session, error) {
	return nil, a.refusal()
}

func (a absent) refusal() error {
	return fault.Invalid.New("unknown_cli", "The server no longer has the CLI %.40q. Its operator can put [clis.%[1]s] back in berth.toml.", string(a))
}
