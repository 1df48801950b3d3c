package configured

import (
	"context"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/sandbox"
)

// Driver implements [driver.Driver].
type Driver struct {
	config Config
	info   driver.Info
}

// Info implements [driver.Driver].
func (d Driver) Info() driver.Info { return d.info }

// Start implements [driver.Driver].
func (d Driver) Start(context.Context, *sandbox.Sandbox, driver.Options) (driver.Session, error) {
	return nil, driver.Failed(d.info.Name, "a configured CLI cannot be started yet.")
}
