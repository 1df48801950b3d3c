package main

import (
	"fmt"
	"time"

	"github.com/spf13/pflag"
)

// options are the settings of a server, and of the commands that may run one.
type options struct {
	dataDir  string
	listen   string
	scripted bool

	idleTime      time.Duration
	stallTimeout  time.Duration
	turnTimeout   time.Duration
	keepAlive     time.Duration
	shutdownGrace time.Duration
}

// addServerFlags adds the flags of serve. Their defaults hold for every command.
func (o *options) addServerFlags(flags *pflag.FlagSet) {
	duration := func(d *time.Duration, name string, value time.Duration, usage string) {
		*d = value
		flags.Var(positiveDuration{d}, name, usage)
	}
	flags.StringVar(&o.listen, "listen", "127.0.0.1:8470", "address to listen on")
	o.addScriptedFlag(flags)
	duration(&o.idleTime, "idle-time", 10*time.Minute, "park a sandbox that nobody has used for this long")
	duration(&o.stallTimeout, "stall-timeout", 10*time.Minute, "fail a turn when the CLI and the model are silent this long, with no tool running")
	duration(&o.turnTimeout, "turn-timeout", 4*time.Hour, "fail a turn that takes this long")
	duration(&o.keepAlive, "keep-alive", 15*time.Second, "send a blank line on a stream that is quiet this long")
	duration(&o.shutdownGrace, "shutdown-grace", 25*time.Second, "how long running turns may go on after SIGTERM")
}

func (o *options) addScriptedFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&o.scripted, "scripted", false, "use the scripted model, and ignore all model keys and URLs")
}

type positiveDuration struct{ *time.Duration }

func (positiveDuration) Type() string { return "duration" }

func (p positiveDuration) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return fmt.Errorf("%q is not a duration such as 30s or 5m", text)
	}
	*p.Duration = d
	return nil
}
