package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/api/aisdk"
	"github.com/berth/berth/internal/api/console"
	"github.com/berth/berth/internal/api/giselle"
	"github.com/berth/berth/internal/api/native"
	"github.com/berth/berth/internal/api/preview"
	"github.com/berth/berth/internal/api/vercel"
	"github.com/berth/berth/internal/build"
	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/cluster"
	"github.com/berth/berth/internal/datadir"
	"github.com/berth/berth/internal/driver"
	"github.com/berth/berth/internal/driver/claude"
	"github.com/berth/berth/internal/driver/codex"
	"github.com/berth/berth/internal/driver/gemini"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/fleet"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/layer"
	"github.com/berth/berth/internal/metrics"
	"github.com/berth/berth/internal/plain"
	"github.com/berth/berth/internal/relay"
	"github.com/berth/berth/internal/scripted"
	"github.com/berth/berth/internal/snapshot"
	"github.com/berth/berth/internal/space"
	"github.com/berth/berth/internal/tenant"
)

// drivers are in order of preference.
var drivers = []driver.Driver{gemini.Driver{}, codex.Driver{}, claude.Driver{}}

// roomToStart is for the databases' logs, a trial sandbox, and a new default snapshot if the host has changed.
var roomToStart = space.Room{Bytes: 16 << 20, Files: 256}

// startServer returns a server that can take a turn.
func startServer(ctx context.Context, opts options) (_ *server, err error) {
	s := new(server)
	defer func() {
		if err != nil {
			s.close(ctx)
		}
	}()
	if s.dir, err = datadir.At(opts.dataDir); err != nil {
		return nil, err
	}
	if err := checkNode(opts); err != nil {
		return nil, err
	}
	release, err := s.dir.Hold()
	if err != nil {
		return nil, err
	}
	s.own(release)
	if opts.temporary {
		s.own(enterScope(ctx, opts))
	}
	disk := s.disk()
	defer disk.Lend(space.Vital, roomToStart)()
	if s.token = variable("BERTH_TOKEN"); s.token == "" {
		if s.token, err = s.dir.EnsureToken(); err != nil {
			return nil, err
		}
	}

	origins, err := api.ParseOrigins(opts.corsOrigins)
	if err != nil {
		return nil, err
	}
	secure, err := tlsConfig(opts.tlsCert, opts.tlsKey)
	if err != nil {
		return nil, err
	}
	// Listen first: a port in use should not be found out after a long set-up.
	var ready atomic.Pointer[http.Handler]
	ready.Store(new(api.CORS(origins, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if cluster.Forwarded(r.Context()) { // It is meant for the node that was at this address before.
			cluster.Decline(w, r)
			return
		}
		w.Header().Set("Retry-After", "1")
		native.Refuse(w, fault.Unavailable.New("starting", "The server is starting, which takes minutes the first time. /healthz answers 200 once it is ready."))
	}))))
	front := s.count(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*ready.Load()).ServeHTTP(w, r) }))
	doors, err := openDoors(ctx, opts, secure, front)
	if err != nil {
		return nil, err
	}
	backend, err := s.openBackend(ctx, opts, doors)
	s.own(doors.close) // They close before the backend, which their requests use.
	if err != nil {
		return nil, err
	}
	stopDuties, err := s.takeDuties(ctx, backend)
	s.parts = append(s.parts, func(grace context.Context) { s.endWork(grace, backend, doors.public, stopDuties) })
	if err != nil {
		return nil, err
	}
	if backend.Agents, err = namedAgents(opts.file, backend.Backend); err != nil {
		return nil, err
	}

	if err := backend.Snapshots.Announce(ctx); err != nil {
		return nil, err
	}
	handler, err := routes(backend.Backend, origins)
	if err != nil {
		return nil, err
	}
	if !opts.temporary && s.node == nil { // A cluster's logs have many readers.
		code, _, err := backend.Accounts.NewSignIn(tenant.With(ctx, tenant.Operator), account.AdminKeyID)
		if err != nil {
			return nil, err
		}
		s.signIn = native.SignInURL(cmp.Or(backend.PublicURL, doors.public.url), code)
	}
	disk.MakeReserve()
	ready.Store(&handler)
	s.addr, s.url = doors.public.addr.String(), doors.public.url
	return s, disk.Borrow(space.Vital, func() error { return s.dir.Announce(cmp.Or(doors.local, doors.public).url) })
}

func (s *server) disk() space.Disk { return space.Disk(s.dir) }

// routes joins the dialects, the console and the previews.
func routes(backend api.Backend, origins []string) (http.Handler, error) {
	mux := api.NewMux(backend)
	giselle.Register(mux, backend)
	vercel.Register(mux, backend)
	aisdk.Register(mux, backend, native.Refuse)
	console.Register(mux, native.Refuse)
	own, previews := api.CORS(origins, mux), preview.Handler(backend)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if api.IsPreview(r) {
			previews.ServeHTTP(w, r)
		} else {
			own.ServeHTTP(w, r)
		}
	}), native.Register(mux, backend)
}

// A backend is everything below the API.
type backend struct {
	api.Backend
	sandboxes *fleet.Fleet
}

func (s *server) openBackend(ctx context.Context, opts options, doors doors) (b backend, err error) {
	trash, err := layer.OpenTrash(s.dir.Join("trash"))
	if err != nil {
		return b, err
	}
	s.own(trash.Close)
	db, err := openDatabase(ctx, s.dir)
	if err != nil {
		return b, err
	}
	s.own(func() { _ = db.Close() })
	if err := s.join(ctx, opts, db, doors.peers); err != nil {
		return b, err
	}
	secret, err := s.sealingSecret()
	if err != nil {
		return b, err
	}
	counters := metrics.New()
	accounts, err := s.openAccounts(ctx, opts, db, counters, secret)
	if err != nil {
		return b, err
	}
	tenantLive := func(ctx context.Context) (int64, error) {
		limits, err := accounts.Limits(ctx)
		return limits.Live, err
	}
	gw, err := s.openGateway(ctx, opts, accounts)
	if err != nil {
		return b, err
	}
	files, err := s.openFiles(ctx, opts, db, trash)
	if err != nil {
		return b, err
	}
	snapshots := files.snapshots
	runtime, err := openRuntime(ctx, opts, s.dir, s.dir.Join("scratch"))
	if err != nil {
		return b, err
	}
	s.own(func() { _ = runtime.Close() })
	base := build.Base{Snapshots: snapshots, Runtime: runtime, CacheDir: cacheDir(s.dir)}
	for _, d := range drivers {
		base.CLIs = append(base.CLIs, d.Info())
	}
	defaultSnapshot, err := prepareSnapshots(ctx, base)
	if err != nil {
		return b, err
	}
	sandboxes, err := s.openFleet(ctx, opts, fleet.Config{
		Dir: s.dir.Join("sandboxes"), Disk: s.disk(), Runtime: runtime, DB: db, Node: s.node, Snapshots: snapshots, Gateway: gw, Trash: trash, IdleTime: opts.idleTime,
		MaxLive: opts.maxLive, MaxQueue: opts.maxQueue, QueueTimeout: opts.queueTimeout, TenantLive: tenantLive,
	})
	if err != nil {
		return b, err
	}

	ping := func(ctx context.Context) error { return cmp.Or(files.ping(ctx), s.disk().Check()) }
	b.sandboxes, b.Backend = sandboxes, api.Backend{
		Node: s.node, DB: db, Snapshots: snapshots, Gateway: gw, Schemas: api.NewSchemas(), Relay: new(relay.Sessions), Backup: files.backUp,
		Accounts: accounts, Metrics: counters, Ping: ping, Uploads: files.uploads, ClientTimeout: opts.clientTimeout,
		KeepAlive: opts.keepAlive, Version: version(), Scripted: opts.scripted, Temporary: opts.temporary,
		PublicURL: strings.TrimRight(opts.publicURL, "/"), PreviewDomain: opts.previewDomain, LinkLifetime: opts.linkLifetime,
		OpenGiselleFiles: opts.giselleOpenFiles, AnyGiselleSlug: opts.giselleAnySlug,
	}
	if b.Secrets, err = s.signingSecrets(ctx, opts, db); err != nil {
		return b, err
	}
	b.Builder = build.New(build.Config{Base: base, Fleet: sandboxes, Gateway: gw, DefaultSnapshot: defaultSnapshot, Timeout: opts.buildTimeout, TenantLimit: tenantLive})
	b.Chats, err = chat.Open(ctx, chat.Config{
		DB: db, Node: s.node, Fleet: sandboxes, Snapshots: snapshots, Gateway: gw, Accounts: accounts, Metrics: counters, Drivers: drivers,
		Secret: secret, Disk: s.disk(), Scratch: s.dir.Join("scratch"), DefaultCLI: os.Getenv("AGENT_TYPE"), DefaultSnapshot: defaultSnapshot,
		StallTimeout: opts.stallTimeout, TurnTimeout: opts.turnTimeout, CallTimeout: opts.callTimeout, ExpireAfter: opts.expireAfter,
		RetryTime: opts.retryTime, TurnOutput: megabytes(opts.turnOutput), PoolMemory: megabytes(opts.poolMemory),
	})
	if err != nil {
		return b, err
	}
	s.addGauges(b.Backend, sandboxes)
	b.Plain, err = plain.Open(ctx, plain.Config{
		DB: db, Node: s.node, Fleet: sandboxes, Chats: b.Chats, Snapshots: snapshots, Gateway: gw, DefaultSnapshot: defaultSnapshot, LogDir: s.dir.Join("logs"),
	})
	if err != nil {
		b.Chats.Close(ctx)
	}
	return b, err
}

func (s *server) openGateway(ctx context.Context, opts options, accounts *account.Service) (*gateway.Gateway, error) {
	var upstreams gateway.Upstreams
	if opts.scripted {
		model, err := listenLocally(ctx, new(scripted.Model))
		if err != nil {
			return nil, err
		}
		s.own(model.close)
		upstreams = gateway.AllAt(model.url, "none")
	} else {
		var err error
		if upstreams, err = gateway.FromEnv(os.Getenv); err != nil {
			return nil, err
		}
	}
	network, err := networkSettings(ctx, opts.file)
	if err != nil {
		return nil, err
	}
	network.Refused = accounts.RecordRefusal
	gw := gateway.New(upstreams, network)
	s.own(gw.Close)
	if !opts.temporary && !slices.ContainsFunc(drivers, func(d driver.Driver) bool { return gw.CheckKey(d.Info().Provider) == nil }) {
		slog.Warn("there is no model key, so only tenants with their own can take a turn: set OPENAI_API_KEY, GEMINI_API_KEY or ANTHROPIC_API_KEY, or try --scripted")
	}
	if err := gw.CheckPolicy(network.Default); err != nil {
		return nil, fmt.Errorf("%s: %w", opts.file.Path, err)
	}
	return gw, nil
}

// prepareSnapshots makes sure of the default snapshot, and returns the id for
// chats that name none.
func prepareSnapshots(ctx context.Context, base build.Base) (string, error) {
	var display progress
	defer display.finish()
	base.Progress = display.step
	snap, err := base.Default(ctx)
	if err != nil {
		return "", fmt.Errorf("make the default snapshot: %w", err)
	}
	base.Snapshots.SetDefault(snap.ID)
	id := cmp.Or(variable("SANDBOX_SNAPSHOT_ID"), snapshot.DefaultID)
	base.Snapshots.Pin(id)
	if _, err := base.Snapshots.Get(ctx, id); err != nil {
		slog.Warn("SANDBOX_SNAPSHOT_ID names no snapshot, so chats that name none will be refused", "id", id)
	}
	return id, nil
}

// cacheDir returns where downloads are kept for all of a user's data directories.
func cacheDir(dir datadir.Dir) string {
	if path, err := filepath.Abs(os.Getenv("BERTH_CACHE_DIR")); err == nil && os.Getenv("BERTH_CACHE_DIR") != "" {
		return path
	}
	if user, err := os.UserCacheDir(); err == nil && os.MkdirAll(filepath.Join(user, "berth"), 0o700) == nil {
		return filepath.Join(user, "berth")
	}
	return dir.Join("cache")
}
