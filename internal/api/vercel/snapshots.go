package vercel

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/sandbox/standalone"
)

func (s *server) takeSnapshot(w http.ResponseWriter, r *http.Request) error {
	var q struct{ Expiration *float64 }
	err := readBody(w, r, &q)
	lasts, invalid := lifetime("expiration", q.Expiration)
	if err := cmp.Or(err, invalid); err != nil {
		return err
	}
	snap, b, err := s.Sandboxes.TakeSnapshot(r.Context(), r.PathValue("id"), standalone.SnapshotParams{Lifetime: lasts})
	wire := s.describe(r, b, b.Session)
	wire["snapshot"] = wireSnapshot(snap)
	return api.Reply(w, wire, err)
}

func (s *server) getSnapshot(w http.ResponseWriter, r *http.Request) error {
	snap, err := s.Snapshots.FindCurrent(r.Context(), r.PathValue("id"))
	return api.Reply(w, object{"snapshot": wireSnapshot(snap)}, err)
}

func (s *server) deleteSnapshot(w http.ResponseWriter, r *http.Request) error {
	snap, err := s.Sandboxes.DeleteSnapshot(r.Context(), r.PathValue("id"))
	wire := wireSnapshot(snap)
	wire["status"], wire["updatedAt"] = "deleted", time.Now().UnixMilli()
	return api.Reply(w, object{"snapshot": wire}, err)
}

// snapshotTree answers with a page of a snapshot's ancestors or descendants. The cursor is the snapshot to go on from.
func (s *server) snapshotTree(w http.ResponseWriter, r *http.Request) error {
	page, err := readPage(r)
	if err != nil {
		return err
	}
	line, more, err := s.Sandboxes.SnapshotTree(r.Context(), r.URL.Query().Get("snapshotId"), page.Ascending, page.Limit)
	if err != nil {
		return err
	}
	var next string
	if more {
		next = line[len(line)-1].ID
	}
	wire := wirePage("snapshots", line[1:], wireTreeNode, next)
	wire["anchor"] = wireTreeNode(line[0])
	return api.Reply(w, wire, nil)
}

// wireTreeNode counts the snapshot with its siblings.
func wireTreeNode(node standalone.TreeNode) object {
	return object{"snapshot": wireSnapshot(node.Snapshot), "siblings": api.Each(node.Siblings, wireSnapshot), "count": strconv.Itoa(1 + len(node.Siblings))}
}
