package fleet

import (
	"os"
	"testing"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/layer"
	tb "github.com/berth/berth/internal/testbed"
)

func TestARewindKeepsTheDirectoryOnlyIfItIsSure(t *testing.T) {
	for name, c := range map[string]struct {
		before, after func(r *rig, id string) // the record of the rewind
		inPlace       bool
	}{
		"all is well": {inPlace: true},
		"the saves fail": {before: func(r *rig, _ string) {
			first := r.steps
			r.fails = func(step int) bool { return step < first+4 }
		}},
		"the stamp is gone": {after: func(r *rig, id string) { tb.Check(r.t, os.Remove(r.stampPath(id))) }},
		"it stops half-way, and cannot be discarded": {after: func(r *rig, id string) {
			tb.Check(r.t, os.Remove(layer.Path(sandbox.Upper(r.dir(id)), sandbox.Workspace+"/second")))
			discard := r.steps + 2
			r.fails = func(step int) bool { return step == discard }
		}},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, asItIs, func(r *rig) {
				id := r.create()
				chat := db.Chat{ID: "chat", SandboxID: id, SnapshotID: r.base.ID, Settings: []byte("{}")}
				tb.Check(t, r.DB.CreateChat(r.ctx, &chat, db.Snapshot{}))
				workspace := layer.Path(sandbox.Upper(r.dir(id)), sandbox.Workspace)
				l := r.lease(id, Command)
				tb.Check(t, r.write(l, "first"))
				tb.Check(t, l.Persist(r.ctx))
				target := tb.Must(r.Head(r.ctx, id))(t)
				target.Kind = db.Built
				tb.Check(t, r.DB.CreateSnapshot(r.ctx, target))
				tb.Check(t, r.write(l, "second"))
				tb.Check(t, os.Mkdir(sandbox.State(r.dir(id)), 0o700))
				l.Release()
				held := tb.Must(os.Open(workspace + "/first"))(t) // so that its inode is not used again
				defer held.Close()

				if c.before != nil {
					c.before(r, id)
				}
				l = r.lease(id, Rewind)
				_ = l.Replace(r.ctx, Replacement{DiscardUnsaved: true, Record: func(db.Snapshot) error {
					if c.after != nil {
						c.after(r, id)
					}
					return r.DB.RewindChat(r.ctx, chat, db.Turn{}, target.Checkpoint, db.Snapshot{}, db.Event{Seq: chat.LastSeq + 1, JSON: []byte("{}")})
				}})
				l.Release()

				defer r.lease(id, Command).Release()
				tb.Equal(t, "files", len(tb.Must(os.ReadDir(workspace))(t)), 1)
				tb.Equal(t, "in place", os.SameFile(tb.Must(held.Stat())(t), tb.Must(os.Stat(workspace+"/first"))(t)), c.inPlace)
				_, err := os.Stat(sandbox.State(r.dir(id)))
				tb.Equal(t, "its state is gone", os.IsNotExist(err), true)
			})
		})
	}
}
