package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/datadir"
)

// options are the settings of a server, and of the commands that may run one.
type options struct {
	// flags holds the settings. Each command offers those that it has a use for.
	flags *pflag.FlagSet
	file  *config.File

	configPath string
	dataDir    string
	listen     string
	scripted   bool

	publicURL         string
	previewDomain     string
	corsOrigins       []string
	giselleOpenFiles  bool
	maxLive, maxQueue int
	poolMemory        int
	runtime           string

	sandboxMemory, sandboxDisk, turnOutput int // megabytes
	sandboxProcesses                       int
	sandboxCPUs                            float64

	tlsCert, tlsKey                      string
	chatTokens, chatRate                 int64
	tenantTokens, tenantLive, tenantRate int64

	peerListen, peerAddress string
	cacheSize               int // megabytes
	lease                   time.Duration

	clientTimeout time.Duration
	queueTimeout  time.Duration
	linkLifetime  time.Duration
	expireAfter   time.Duration
	idleTime      time.Duration
	stallTimeout  time.Duration
	turnTimeout   time.Duration
	callTimeout   time.Duration
	buildTimeout  time.Duration
	keepAlive     time.Duration
	shutdownGrace time.Duration

	temporary bool // The server lasts for one command.
}

// withoutConfig marks a command that works whatever state berth.toml is in.
var withoutConfig = map[string]string{"config": "none"}

func newOptions() *options {
	o := &options{flags: pflag.NewFlagSet("", pflag.ContinueOnError)}
	duration := func(d *time.Duration, name string, value time.Duration, usage string) {
		*d = value
		o.flags.Var(positiveDuration{d}, name, usage)
	}
	o.flags.StringVar(&o.configPath, "config", "berth.toml", "the file of settings and agents; a .env beside it is read too")
	o.flags.StringVar(&o.dataDir, "data-dir", datadir.Default(), "where a server keeps everything")
	o.flags.StringVar(&o.listen, "listen", "127.0.0.1:8470", "address to listen on")
	o.flags.BoolVar(&o.scripted, "scripted", false, "use the scripted model, and ignore all model keys and URLs")
	o.flags.StringVar(&o.publicURL, "public-url", "", "the origin of links, behind a proxy (default: the request's)")
	o.flags.StringVar(&o.previewDomain, "preview-domain", "", "a domain whose every subdomain leads here, for previews of sandboxes' ports")
	o.flags.StringSliceVar(&o.corsOrigins, "cors-origins", nil, "the origins whose pages may call the API, such as https://app.example.com")
	o.flags.BoolVar(&o.giselleOpenFiles, "giselle-open-files", false, "serve /agent-api/files with no key: a chat's id then opens its artifacts")
	o.flags.IntVar(&o.maxLive, "max-live", 32, "how many sandboxes may have processes; past that, the longest idle is parked")
	o.flags.IntVar(&o.maxQueue, "max-queue", 128, "how many turns may wait when all of those are at work")
	o.flags.IntVar(&o.poolMemory, "pool-memory", 512, "megabytes for spare sandboxes, whose CLI waits for a new chat; 0 turns the pool off")
	o.flags.StringVar(&o.runtime, "runtime", "namespaces", "what isolates sandboxes: namespaces, or an OCI runtime with its flags, such as runsc")
	o.flags.IntVar(&o.sandboxMemory, "sandbox-memory", 4096, "megabytes of memory for each sandbox; 0 is no limit")
	o.flags.Float64Var(&o.sandboxCPUs, "sandbox-cpus", 4, "cores for each sandbox; 0 is no limit")
	o.flags.IntVar(&o.sandboxProcesses, "sandbox-processes", 2048, "processes and threads in each sandbox; 0 is no limit")
	o.flags.IntVar(&o.sandboxDisk, "sandbox-disk", 20480, "megabytes that each sandbox may add to its snapshot; 0 is no limit")
	o.flags.IntVar(&o.turnOutput, "turn-output", 256, "megabytes of events that a turn may have; 0 is no limit")
	o.flags.Int64Var(&o.chatTokens, "chat-tokens", 1e9, "tokens that a chat may use in all; 0 is no limit")
	o.flags.Int64Var(&o.chatRate, "chat-rate", 50, "requests a second with one chat's tokens; 0 is no limit")
	o.flags.Int64Var(&o.tenantTokens, "tenant-tokens", 1e10, "tokens that a tenant may use in a day; 0 is no limit")
	o.flags.Int64Var(&o.tenantLive, "tenant-live", 8, "how many live sandboxes a tenant may have; 0 is no limit")
	o.flags.Int64Var(&o.tenantRate, "tenant-rate", 500, "requests a second for each tenant; 0 is no limit")
	o.flags.StringVar(&o.tlsCert, "tls-cert", "", "serve HTTPS with this PEM certificate chain")
	o.flags.StringVar(&o.tlsKey, "tls-key", "", "the certificate's PEM key")
	o.flags.StringVar(&o.peerListen, "peer-listen", ":8471", "in a cluster, the address on which to listen for other nodes")
	o.flags.StringVar(&o.peerAddress, "peer-address", "", "the host and port at which they reach this one (default: from --peer-listen and the host's name)")
	o.flags.IntVar(&o.cacheSize, "cache-size", 10240, "in a cluster, megabytes of the bucket that this node keeps on its disk")
	duration(&o.lease, "lease", 10*time.Second, "in a cluster, how long a node may be silent before others take its chats")
	duration(&o.clientTimeout, "client-timeout", time.Minute, "drop a client that sends or takes nothing of a transfer for this long")
	duration(&o.queueTimeout, "queue-timeout", time.Minute, "how long a turn may wait")
	duration(&o.linkLifetime, "link-lifetime", 24*time.Hour, "how long an artifact's link works")
	duration(&o.expireAfter, "expire-after", 0, "delete a chat that has not been used for this long (default: never)")
	duration(&o.idleTime, "idle-time", 10*time.Minute, "park a sandbox that nobody has used for this long")
	duration(&o.stallTimeout, "stall-timeout", 10*time.Minute, "fail a turn when the CLI and the model are silent this long, with no tool running")
	duration(&o.turnTimeout, "turn-timeout", 4*time.Hour, "fail a turn that takes this long")
	duration(&o.callTimeout, "call-timeout", 15*time.Minute, "how long a call waits for its answer")
	duration(&o.buildTimeout, "build-timeout", time.Hour, "fail a build that takes this long")
	duration(&o.keepAlive, "keep-alive", 15*time.Second, "send a blank line on a stream that is quiet this long")
	duration(&o.shutdownGrace, "shutdown-grace", 25*time.Second, "how long running turns may go on after SIGTERM")
	return o
}

// load fills the settings that no flag has set: from the environment, else
// from .env, else from berth.toml.
func (o *options) load() (err error) {
	named := o.flags.Changed("config") || os.Getenv("BERTH_CONFIG") != ""
	if !o.flags.Changed("config") {
		o.configPath = cmp.Or(os.Getenv("BERTH_CONFIG"), o.configPath)
	}
	if o.file, err = config.Load(o.configPath); errors.Is(err, fs.ErrNotExist) && !named {
		o.file = &config.File{Path: o.configPath}
	} else if err != nil {
		return err
	}

	if err := loadEnv(filepath.Join(filepath.Dir(o.configPath), ".env"), o.file); err != nil {
		return err
	}

	var problems error
	fromFile := o.file.Server.Flags()
	o.flags.VisitAll(func(flag *pflag.Flag) {
		variable := "BERTH_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		source, value := variable, strings.TrimSpace(os.Getenv(variable))
		if value == "" {
			source, value = o.configPath+": "+flag.Name, fromFile[flag.Name]
		}
		if !flag.Changed && value != "" {
			if err := flag.Value.Set(value); err != nil {
				problems = errors.Join(problems, fmt.Errorf("%s: %w", source, err))
			}
		}
		if n, err := strconv.ParseFloat(flag.Value.String(), 64); err == nil && flag.Value.Type() != "string" && !(n >= 0 && n <= 1e15) {
			problems = errors.Join(problems, fmt.Errorf("%s must be from 0 to 1e15", flag.Name))
		}
	})
	if u, err := url.Parse(o.publicURL); o.publicURL != "" && (err != nil || u.Host == "" || !strings.HasPrefix(u.Scheme, "http")) {
		problems = errors.Join(problems, errors.New("the public URL (BERTH_PUBLIC_URL) must begin with http:// or https://"))
	}
	if o.previewDomain = strings.Trim(strings.ToLower(o.previewDomain), "*."); !domainName.MatchString(o.previewDomain) {
		problems = errors.Join(problems, errors.New(`preview-domain must be a name alone, such as "previews.example.net"`))
	}
	if o.maxLive < 1 {
		problems = errors.Join(problems, errors.New("max-live must be at least 1"))
	}
	return problems
}

var domainName = regexp.MustCompile(`^[a-z0-9.-]*$`)

var ownVariable = regexp.MustCompile(`^(BERTH_\w+|AGENT_TYPE|SANDBOX_SNAPSHOT_ID|\w+_API_KEY|\w+_BASE_URL)$`)

// loadEnv sets berth's variables from a .env file, where they are not set
// already. The rest are an app's, and some would steer the programs that berth runs on the host.
func loadEnv(path string, file *config.File) error {
	if info, err := os.Stat(path); err != nil || info.IsDir() { // Python's virtual environments go by this name too.
		return nil //nolint:nilerr // The file is optional.
	}
	env, err := config.ReadEnv(path)
	for name, value := range env {
		isToken := slices.Contains(file.TokenVariables(), name)
		if _, set := os.LookupEnv(name); !set && (isToken || ownVariable.MatchString(name)) {
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	return err
}

type positiveDuration struct{ *time.Duration }

func (positiveDuration) Type() string { return "duration" }

func (p positiveDuration) Set(text string) error {
	var d config.Duration
	err := d.UnmarshalText([]byte(text))
	*p.Duration = d.Duration
	return err
}
