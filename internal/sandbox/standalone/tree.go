package standalone

import (
	"context"
	"slices"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/db"
)

// maxSiblings is how many of a snapshot's siblings a [TreeNode] has.
const maxSiblings = 100

// A TreeNode is a snapshot of a sandbox, with the newest others that have its parent.
type TreeNode struct {
	db.Snapshot
	Siblings []db.Snapshot
}

// SnapshotTree returns a snapshot's node, and then those of up to limit ancestors, nearest first. With descendants it
// goes the other way, to the newest child at each step. more reports whether the line goes on beyond the last.
func (s *Service) SnapshotTree(ctx context.Context, id string, descendants bool, limit int) (line []TreeNode, more bool, _ error) {
	snap, err := s.cfg.Snapshots.FindCurrent(ctx, id)
	for ok := true; ok && err == nil; {
		if len(line) > limit {
			return line, true, nil
		}
		node := TreeNode{Snapshot: snap}
		if node.Siblings, err = s.children(ctx, snap.ParentID, maxSiblings+1); err != nil {
			break
		}
		node.Siblings = slices.DeleteFunc(node.Siblings, func(other db.Snapshot) bool { return other.ID == snap.ID })
		line = append(line, node)
		if descendants {
			snap, ok, err = s.newestChild(ctx, snap)
		} else {
			snap, ok, err = s.parent(ctx, snap)
		}
	}
	return line, false, err
}

// children returns the newest snapshots that have a parent.
func (s *Service) children(ctx context.Context, parentID string, limit int) ([]db.Snapshot, error) {
	if parentID == "" {
		return nil, nil
	}
	list, _, err := s.cfg.DB.SandboxSnapshots(ctx, db.SnapshotFilter{ParentID: parentID}, db.Page{Limit: limit})
	return list, err
}

func (s *Service) newestChild(ctx context.Context, snap db.Snapshot) (_ db.Snapshot, ok bool, _ error) {
	list, err := s.children(ctx, snap.ID, 1)
	if len(list) == 0 {
		return db.Snapshot{}, false, err
	}
	return list[0], true, err
}

// parent returns the nearest ancestor that has not expired.
func (s *Service) parent(ctx context.Context, snap db.Snapshot) (_ db.Snapshot, ok bool, err error) {
	for snap.ParentID != "" && err == nil {
		if snap, err = s.cfg.Snapshots.Find(ctx, snap.ParentID); err == nil && !snap.Expired() {
			return snap, true, nil
		}
	}
	if fault.NotFound.Is(err) {
		err = nil
	}
	return db.Snapshot{}, false, err
}
