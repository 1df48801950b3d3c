package fleet

import (
	"context"
	"time"

	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/layer"
	"github.com/berth/berth/internal/limit"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/snapshot"
	"github.com/berth/berth/internal/space"
	"github.com/berth/berth/internal/store"
)

// Config is what a fleet needs.
type Config struct {
	Dir       string // holds a directory for each sandbox
	Disk      space.Disk
	Runtime   sandbox.Runtime
	DB        *store.DB
	Snapshots *snapshot.Store
	Gateway   *gateway.Gateway
	Trash     *layer.Trash
	Node      *cluster.Node // nil on a single machine
	Limits    *limit.Keeper
	IdleTime  time.Duration // after which a sandbox is parked

	MaxLive      int // sandboxes at once
	MaxQueue     int // that may wait for a place
	QueueTimeout time.Duration
	// TenantLive returns how many the tenant of ctx may have live. Zero is no limit.
	TenantLive func(ctx context.Context) (int64, error)
}
