package server

import (
	"strings"
	"time"

	"github.com/berth/berth/internal/config"
)

// Config is all that a server is started with. The flags of "berth serve" have the same names, and say what each means.
type Config struct {
	File *config.File // berth.toml
	// Getenv gives the variables that have no flag: keys, secrets, and where the database and the bucket are.
	Getenv  func(name string) string
	Version string
	// Progress is told of each slow step of a start, and then given "".
	Progress func(step string)
	// Temporary says that the server lasts for one command.
	Temporary bool

	DataDir  string
	Scripted bool

	Listen, PublicURL, PreviewDomain string
	TLSCert, TLSKey                  string
	CORSOrigins                      []string
	GiselleOpenFiles, GiselleAnySlug bool

	Runtime           string
	MaxLive, MaxQueue int
	SandboxProcesses  int
	SandboxCPUs       float64

	PoolMemory, SandboxMemory, SandboxDisk, TurnOutput, BlobCache int // megabytes

	ChatTokens, ChatRate                 int64
	TenantTokens, TenantLive, TenantRate int64

	PeerListen, PeerAddress string
	Lease                   time.Duration

	ClientTimeout, QueueTimeout, StallTimeout, TurnTimeout, CallTimeout, BuildTimeout time.Duration
	LinkLifetime, ExpireAfter, IdleTime, RetryTime, KeepAlive, ShutdownGrace          time.Duration
}

// variable returns one of the environment's, less the white space that comes with a secret from a file.
func (cfg Config) variable(name string) string { return strings.TrimSpace(cfg.Getenv(name)) }

// megabytes returns a setting in bytes. A million terabytes is as good as more, and cannot overflow.
func megabytes(setting int) int64 { return min(int64(setting), 1e12) * 1e6 }
