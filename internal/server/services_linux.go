package server

import (
	"cmp"
	"context"
	"strings"

	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/build"
	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/layer"
	"github.com/berth/berth/internal/metrics"
	"github.com/berth/berth/internal/plain"
	"github.com/berth/berth/internal/relay"
)

// services are everything below the API.
type services struct {
	api.Backend
	sandboxes *fleet.Fleet
}

func (s *Server) openServices(ctx context.Context, m mode, peers *Listener) (b services, err error) {
	cfg := s.cfg
	trash, err := layer.OpenTrash(s.Dir.Join("trash"))
	if err != nil {
		return b, err
	}
	s.own(trash.Close)
	db, err := m.openDatabase(ctx)
	if err != nil {
		return b, err
	}
	s.own(func() { _ = db.Close() })
	node, err := m.join(ctx, db, peers)
	if err != nil {
		return b, err
	}
	secret, err := s.sealingSecret()
	if err != nil {
		return b, err
	}
	counters := metrics.New()
	accounts, err := s.openAccounts(ctx, account.Config{DB: db, Node: node, Metrics: counters, Secret: secret})
	if err != nil {
		return b, err
	}
	tenantLive := func(ctx context.Context) (int64, error) {
		limits, err := accounts.Limits(ctx)
		return limits.Live, err
	}
	gw, err := s.openGateway(ctx, accounts)
	if err != nil {
		return b, err
	}
	files, err := m.openFiles(ctx, db, trash)
	if err != nil {
		return b, err
	}
	snapshots := files.snapshots
	runtime, err := openRuntime(ctx, cfg, s.Dir, s.Dir.Join("scratch"))
	if err != nil {
		return b, err
	}
	s.own(func() { _ = runtime.Close() })
	base := build.Base{Snapshots: snapshots, Runtime: runtime, CacheDir: s.cacheDir()}
	for _, d := range cfg.Drivers {
		base.CLIs = append(base.CLIs, d.Info())
	}
	defaultSnapshot, err := s.prepareSnapshots(ctx, base)
	if err != nil {
		return b, err
	}
	sandboxes, err := s.openFleet(ctx, fleet.Config{
		Dir: s.Dir.Join("sandboxes"), Disk: s.disk(), Runtime: runtime, DB: db, Node: node, Snapshots: snapshots, Gateway: gw, Trash: trash, IdleTime: cfg.IdleTime,
		MaxLive: cfg.MaxLive, MaxQueue: cfg.MaxQueue, QueueTimeout: cfg.QueueTimeout, TenantLive: tenantLive,
	})
	if err != nil {
		return b, err
	}

	ping := func(ctx context.Context) error { return cmp.Or(files.ping(ctx), s.disk().Check()) }
	b.sandboxes, b.Backend = sandboxes, api.Backend{
		Node: node, DB: db, Snapshots: snapshots, Gateway: gw, Schemas: api.NewSchemas(), Relay: new(relay.Sessions), Backup: files.backUp,
		Accounts: accounts, Metrics: counters, Ping: ping, Uploads: files.uploads, ClientTimeout: cfg.ClientTimeout,
		KeepAlive: cfg.KeepAlive, Version: cfg.Version, Scripted: cfg.Scripted, Temporary: cfg.Temporary,
		PublicURL: strings.TrimRight(cfg.PublicURL, "/"), PreviewDomain: cfg.PreviewDomain, LinkLifetime: cfg.LinkLifetime,
		OpenGiselleFiles: cfg.GiselleOpenFiles, AnyGiselleSlug: cfg.GiselleAnySlug,
	}
	if b.Secrets, err = s.signingSecrets(ctx, m, db); err != nil {
		return b, err
	}
	b.Builder = build.New(build.Config{Base: base, Fleet: sandboxes, Gateway: gw, DefaultSnapshot: defaultSnapshot, Timeout: cfg.BuildTimeout, TenantLimit: tenantLive})
	b.Chats, err = chat.Open(ctx, chat.Config{
		DB: db, Node: node, Fleet: sandboxes, Snapshots: snapshots, Gateway: gw, Accounts: accounts, Metrics: counters, Drivers: cfg.Drivers,
		Secret: secret, Disk: s.disk(), Scratch: s.Dir.Join("scratch"), DefaultCLI: cfg.Getenv("AGENT_TYPE"), DefaultSnapshot: defaultSnapshot,
		StallTimeout: cfg.StallTimeout, TurnTimeout: cfg.TurnTimeout, CallTimeout: cfg.CallTimeout, ExpireAfter: cfg.ExpireAfter,
		RetryTime: cfg.RetryTime, TurnOutput: megabytes(cfg.TurnOutput), PoolMemory: megabytes(cfg.PoolMemory),
	})
	if err != nil {
		return b, err
	}
	s.addGauges(b.Backend, sandboxes)
	b.Plain, err = plain.Open(ctx, plain.Config{
		DB: db, Node: node, Fleet: sandboxes, Chats: b.Chats, Snapshots: snapshots, Gateway: gw, DefaultSnapshot: defaultSnapshot, LogDir: s.Dir.Join("logs"),
	})
	if err != nil {
		b.Chats.Close(ctx)
	}
	return b, err
}

// openAccounts completes cfg with the admin key and the default limits.
func (s *Server) openAccounts(ctx context.Context, cfg account.Config) (*account.Service, error) {
	if s.cfg.Temporary { // A command that is given a tenant's key acts for that tenant, on its own server too.
		isTenants, err := account.IsTenantsKey(ctx, cfg.DB, s.AdminKey)
		if isTenants {
			s.AdminKey, err = s.Dir.EnsureToken()
		}
		if err != nil {
			return nil, err
		}
	}
	cfg.AdminKey, cfg.ChatRate = s.AdminKey, s.cfg.ChatRate
	cfg.Defaults = account.Limits{DailyTokens: s.cfg.TenantTokens, ChatTokens: s.cfg.ChatTokens, Live: s.cfg.TenantLive, Rate: s.cfg.TenantRate}
	return account.New(cfg), nil
}
