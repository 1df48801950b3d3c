package main

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth"
)

// watchGaps prints, in microseconds, the sum of the pauses that it notices between the file's end and the file "stop".
const watchGaps = `exec 3<> <(:); until [ -e written ]; do read -t 0.01 -u 3; done
last=${EPOCHREALTIME/./}
until [ -e stop ]; do read -t 0.002 -u 3; now=${EPOCHREALTIME/./}; ((now - last > 15000 && (sum += now - last))); last=$now; done
echo $((sum))`

func freeze(ctx context.Context, r *rig) ([]row, error) {
	frozen := row{work: "a sandbox is frozen, for a turn that wrote one 2 GB file", baseline: "the limit", target: 1}
	err := frozen.sample(min(r.rounds, 3), func() (ours, theirs float64, err error) {
		chat, err := r.NewChat(ctx, berth.ChatOptions{CLI: berth.Codex})
		if err != nil {
			return 0, 0, err
		}
		var out strings.Builder
		watching, cancel := context.WithCancel(ctx)
		defer cancel()
		watched := make(chan error, 1)
		go func() {
			_, err := chat.Exec(watching, berth.Command{Cmd: "bash", Args: []string{"-c", watchGaps}}, berth.Stdio{Stdout: &out})
			watched <- err
		}()
		_, err = timeTurn(ctx, chat, "SHELL head -c 2000000000 /dev/urandom > large && touch written", time.Now())
		if err = errors.Join(err, shell(ctx, chat, "test -e written && touch stop")); err != nil {
			cancel()
		}
		err = errors.Join(err, <-watched, chat.Delete(ctx))
		micros, unread := strconv.ParseFloat(strings.TrimSpace(out.String()), 64)
		return micros / 1000, 200, errors.Join(err, unread)
	})
	return []row{frozen}, err
}
