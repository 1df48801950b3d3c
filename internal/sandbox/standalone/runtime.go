package standalone

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
)

// defaultImage is the runtime of a sandbox that names none, as at Vercel. Unless the operator maps it, it is the default snapshot.
const defaultImage = "vercel/sandbox/universal"

// chooseSnapshot returns the id of the snapshot that a new sandbox starts from. A runtime that the operator has not mapped must be found there,
// so it is returned too.
func (s *Service) chooseSnapshot(ctx context.Context, p Params) (id, unmapped string, _ error) {
	id, name := cmp.Or(p.SnapshotID, s.cfg.DefaultSnapshot), cmp.Or(strings.TrimSuffix(p.Runtime, ":latest"), defaultImage)
	mapped, err := s.cfg.Runtimes(ctx)
	switch {
	case !slices.Contains(mapped, name):
		if name != defaultImage {
			unmapped = name
		}
	case p.SnapshotID == "":
		id, err = s.cfg.RuntimeSnapshot(ctx, name)
	}
	return id, unmapped, err
}

// languageVersion matches the runtimes, and the images of Vercel's, that are one version of a language.
var languageVersion = regexp.MustCompile(`^(?:vercel/sandbox/)?(node|python):?(\d+(?:\.\d+)?)$`)

// checkRuntime refuses a runtime that the operator has not mapped, unless the sandbox has that version of its language.
func (s *Service) checkRuntime(ctx context.Context, box *sandbox.Sandbox, runtime string) error {
	if runtime == "" {
		return nil
	}
	has := "no such program"
	if match := languageVersion.FindStringSubmatch(runtime); match != nil {
		if out, err := run(ctx, box, sandbox.Command{Args: []string{strings.Replace(match[1], "python", "python3", 1), "--version"}}, nil); err == nil {
			if has = out; strings.HasPrefix(strings.TrimLeft(out, "Pythonv "), match[2]+".") {
				return nil
			}
		}
	}
	mapped, err := s.cfg.Runtimes(ctx)
	return cmp.Or[error](err, fault.Invalid.New("unsupported_option",
		"runtime: %.200q cannot be honoured, since the server's snapshot has %.40s. Leave the runtime or image out, or have the operator map it to a snapshot or an image, "+
			"with [runtimes.%.200[1]q] in berth.toml. The operator's runtimes are: %.500[3]s.", runtime, has, cmp.Or(strings.Join(mapped, ", "), "none")))
}
