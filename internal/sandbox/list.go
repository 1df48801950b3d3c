package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/workspace"
	"github.com/berth/berth/internal/sandbox/guest/wire"
)

// maxListing is the most bytes of a directory's listing, which is about a million entries.
const maxListing = 64 << 20

// An Entry is one name in a directory.
type Entry = wire.Entry

// List returns a directory's entries. A relative name is in the workspace.
func (s *Sandbox) List(ctx context.Context, dir string) (entries []Entry, _ error) {
	op, err := s.begin(ctx, wire.Request{Op: wire.List, Path: workspace.Abs(dir)})
	if err != nil {
		return nil, err
	}
	defer op.close()
	var listing bytes.Buffer
	if _, err := op.relay(op.receive, &boundedWriter{w: &listing, left: maxListing}, nil); errors.Is(err, errWrongSize) {
		return nil, fault.TooLarge.New("too_large", "The listing of %.200q is over the limit of %d MiB.", dir, maxListing>>20)
	} else if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(listing.Bytes()) {
		var e Entry
		if json.Unmarshal(line, &e) != nil || !filepath.IsLocal(e.Name) || strings.Contains(e.Name, "/") || e.Size < 0 {
			return nil, op.broken(fmt.Errorf("the entry %.80q", line))
		}
		entries = append(entries, e)
	}
	return entries, nil
}
