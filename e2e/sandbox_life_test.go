package e2e

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

// inBox runs a script that must succeed. That resumes a sandbox which has stopped.
func inBox(t *testing.T, box *berth.Sandbox, script string) string {
	t.Helper()
	var out strings.Builder
	code := tb.Must(box.Exec(t.Context(), berth.Command{Cmd: "sh", Args: []string{"-ec", script}}, berth.Stdio{Stdout: &out, Stderr: &out}))(t)
	tb.Equal(t, out.String(), code, 0)
	return strings.TrimSpace(out.String())
}

func yielded[T any](t *testing.T, seq iter.Seq2[T, error]) (list []T) {
	t.Helper()
	for v, err := range seq {
		tb.Check(t, err)
		list = append(list, v)
	}
	return list
}

func snapshotIDs(t *testing.T, box *berth.Sandbox) (ids []string) {
	t.Helper()
	for _, snap := range yielded(t, box.Snapshots(t.Context())) {
		ids = append(ids, snap.ID)
	}
	return ids
}

// Each sandbox's file is compared with a model of it, through all that can happen to a persistent one.
func TestRandomLivesOfSandboxes(t *testing.T) {
	t.Parallel()
	s, ctx, random := newServer(t), t.Context(), rand.New(rand.NewPCG(1, 2))
	boxes := []*berth.Sandbox{tb.Must(s.NewSandbox(ctx, berth.SandboxOptions{Name: "first"}))(t)}
	content := map[string]string{boxes[0].ID: ""} // of sandboxes and of snapshots
	var snapshots []string
	for step := range 70 {
		i := random.IntN(len(boxes))
		box := boxes[i]
		switch n := random.IntN(12); {
		case n < 3:
			inBox(t, box, fmt.Sprintf("echo %d >> file", step))
			content[box.ID] += fmt.Sprintln(step)
		case n < 6:
			id := tb.Must(box.Stop(ctx))(t).CurrentSnapshotID
			snapshots, content[id] = append(snapshots, id), content[box.ID]
		case n == 6:
			tb.Must(box.Resume(ctx))(t)
			id := tb.Must(box.TakeSnapshot(ctx, berth.SnapshotOptions{}))(t).ID
			snapshots, content[id] = append(snapshots, id), content[box.ID]
		case n == 7 && snapshots != nil:
			id := snapshots[random.IntN(len(snapshots))]
			tb.Must(box.Rollback(ctx, id))(t)
			content[box.ID] = content[id]
		case n == 8:
			fork := tb.Must(box.Fork(ctx, berth.SandboxForkOptions{}))(t)
			boxes, content[fork.ID] = append(boxes, fork), content[box.ID]
		case n == 9 && len(boxes) > 1:
			tb.Check(t, box.Delete(ctx))
			boxes = slices.Delete(boxes, i, i+1)
			snapshots = slices.DeleteFunc(snapshots, func(id string) bool { _, err := s.Snapshot(ctx, id); return err != nil })
		case n == 10:
			tb.Check(t, s.stop())
			s.start(t)
		default:
			tb.Equal(t, fmt.Sprint("the file at step ", step), inBox(t, box, "touch file; cat file"), strings.TrimSpace(content[box.ID]))
		}
	}
	for _, box := range boxes {
		tb.Equal(t, "the file", inBox(t, box, "touch file; cat file"), strings.TrimSpace(content[box.ID]))
		tb.Check(t, box.Delete(ctx))
	}
	for id := range content {
		tb.Equal(t, "a directory of "+id, s.has(id), false)
	}
}

func TestSessionsOfASandbox(t *testing.T) {
	t.Parallel()
	s, ctx := newServer(t, "--sandbox-disk=20"), t.Context()
	create := func(t *testing.T, o berth.SandboxOptions) *berth.Sandbox { return tb.Must(s.NewSandbox(ctx, o))(t) }
	stopped := func(t *testing.T, box *berth.Sandbox) *berth.Sandbox {
		tb.Eventually(t, "it stops", func() bool { box = tb.Must(s.Sandbox(ctx, box.ID))(t); return box.Status == berth.SandboxStopped })
		return box
	}

	t.Run("a timeout keeps the files, and ends the processes", func(t *testing.T) {
		box, marker := create(t, berth.SandboxOptions{TimeoutSeconds: 1}), tb.Marker()
		tb.Must(box.Update(ctx, berth.SandboxPatch{TimeoutSeconds: 600}))(t)
		inBox(t, box, "echo kept > file; setsid sleep "+marker+" >/dev/null 2>&1 &")
		if tb.Must(s.Sandbox(ctx, box.ID))(t).Session.Number == 1 { // On a slow machine, the command has had to resume it.
			tb.Equal(t, "why", stopped(t, box).Session.StopReason, "timeout")
			tb.Equal(t, "processes", tb.Sleepers(marker), 0)
		}
		tb.Equal(t, "the file", inBox(t, box, "cat file"), "kept")
		sessions := yielded(t, box.Sessions(ctx))
		tb.Equal(t, "the next session", []any{len(sessions), sessions[0].ExpiresAt.Sub(sessions[0].StartedAt).Seconds(), sessions[1].StopReason}, []any{2, 600.0, "timeout"})
	})

	t.Run("requests that race", func(t *testing.T) {
		post := func(path, body string) []int {
			return statuses(atOnce(func() reply { return s.request(t, "POST", "/v1/sandboxes"+path, body) }))
		}
		tb.Equal(t, "creates of one name", post("", `{"name": "raced"}`), append([]int{201}, slices.Repeat([]int{409}, 5)...))
		for _, path := range []string{"/raced/stop", "/raced/resume"} {
			tb.Equal(t, path, post(path, ""), slices.Repeat([]int{200}, 6))
		}
		box := tb.Must(s.Sandbox(ctx, "raced"))(t)
		tb.Equal(t, "sessions and snapshots", []int{box.Session.Number, len(snapshotIDs(t, box))}, []int{2, 1})
	})

	t.Run("one that is not persistent resumes only from a snapshot", func(t *testing.T) {
		box := create(t, berth.SandboxOptions{Persistent: new(false)})
		inBox(t, box, "echo first > file")
		snap := tb.Must(box.TakeSnapshot(ctx, berth.SnapshotOptions{}))(t)
		inBox(t, box, "echo second >> file")
		tb.Must(box.Stop(ctx))(t)
		tb.Equal(t, "its directory", s.has(box.ID), false)
		tb.Equal(t, "the file", inBox(t, box, "cat file"), "first")
		tb.Must(box.Stop(ctx))(t)
		tb.Check(t, s.DeleteSnapshot(ctx, snap.ID))
		s.request(t, "POST", "/v1/sandboxes/"+box.ID+"/resume", "").is(t, 409, "snapshot_not_found")
	})

	t.Run("only the newest snapshots are kept, and a fork needs none", func(t *testing.T) {
		box := create(t, berth.SandboxOptions{Retention: berth.Retention{Keep: 2}})
		var ids []string
		var copied *berth.Sandbox
		for i := range 4 {
			inBox(t, box, fmt.Sprint("echo ", i, " > file"))
			if ids = slices.Insert(ids, 0, tb.Must(box.Stop(ctx))(t).CurrentSnapshotID); i == 0 {
				copied = create(t, berth.SandboxOptions{SnapshotID: ids[0]})
				tb.Must(copied.Stop(ctx))(t)
			}
		}
		tb.Equal(t, "snapshots", snapshotIDs(t, box), ids[:2])
		list := yielded(t, box.Snapshots(ctx))
		tb.Equal(t, "their parents, and which expire", []any{list[0].ParentID, list[1].ParentID, list[0].ExpiresAt.IsZero(), list[1].ExpiresAt.IsZero()}, []any{ids[1], "", true, false})
		s.request(t, "GET", "/v1/snapshots/"+ids[3], "").is(t, 404)
		s.request(t, "DELETE", "/v1/snapshots/"+ids[0], "").is(t, 409, "snapshot_in_use", "stopped sandbox")
		tb.Must(s.Prune(ctx, berth.PruneOptions{All: true}))(t)
		tb.Equal(t, "the copy's file", inBox(t, copied, "cat file"), "0")

		inBox(t, box, "echo 4 > file")
		tb.Must(box.Rollback(ctx, ids[1]))(t)
		tb.Equal(t, "the oldest, which the rollback's own stop must not evict", inBox(t, box, "cat file"), "2")
	})

	t.Run("a snapshot that expires takes no files with it", func(t *testing.T) {
		box := create(t, berth.SandboxOptions{})
		inBox(t, box, "echo kept > file")
		snap := tb.Must(box.TakeSnapshot(ctx, berth.SnapshotOptions{TTLSeconds: new(1)}))(t)
		tb.Eventually(t, "it expires", func() bool { return !slices.Contains(snapshotIDs(t, box), snap.ID) })
		tb.Equal(t, "the file", inBox(t, box, "cat file"), "kept")
	})

	t.Run("a chat's sandbox that is made persistent outlives the chat", func(t *testing.T) {
		chat := s.chat(t, berth.ChatOptions{})
		shell(t, chat, "echo kept > file")
		box := tb.Must(tb.Must(s.Sandbox(ctx, chat.SandboxID))(t).Update(ctx, berth.SandboxPatch{Persistent: new(true)}))(t)
		tb.Check(t, chat.Delete(ctx))
		tb.Equal(t, "the file", inBox(t, box, "cat file"), "kept")
	})

	t.Run("a chat and a build start from an automatic snapshot", func(t *testing.T) {
		box := create(t, berth.SandboxOptions{})
		inBox(t, box, "echo kept > file")
		id := tb.Must(box.Stop(ctx))(t).CurrentSnapshotID
		tb.Equal(t, "its size is counted", tb.Must(s.Snapshot(ctx, id))(t).Size >= int64(len("kept\n")), true)
		tb.Equal(t, "in a chat", shell(t, s.chat(t, berth.ChatOptions{SnapshotID: id}), "cat file"), "kept")
		built := s.request(t, "POST", "/v1/builds", marshal(object{"base": id, "steps": []object{{"cmd": "cat", "args": []string{"file"}}}}))
		built.is(t, 200, "kept", "completed")
	})

	t.Run("a change reaches a session that has a network of its own", func(t *testing.T) {
		box := create(t, berth.SandboxOptions{Network: berth.Network{"example.com"}})
		s.request(t, "POST", "/vercel/v2/sandboxes/sessions/"+box.Session.ID+"/network-policy", `{"allow": ["example.org"]}`).is(t, 200)
		after := func(patch berth.SandboxPatch) []string { return tb.Must(box.Update(ctx, patch))(t).Network }
		tb.Equal(t, "after a new rule", after(berth.SandboxPatch{AddNetworkRules: []berth.NetworkRule{{Host: "example.org"}}}), []string{"example.org"})
		tb.Equal(t, "after the stored policy is set again", after(berth.SandboxPatch{Network: box.Network}), box.Network)
	})

	t.Run("a longer retention saves a stopped sandbox's files", func(t *testing.T) {
		box := create(t, berth.SandboxOptions{Retention: berth.Retention{TTLSeconds: new(600)}})
		id := tb.Must(box.Stop(ctx))(t).CurrentSnapshotID
		expiry := func(ttl *int) time.Time {
			tb.Must(box.Update(ctx, berth.SandboxPatch{Retention: &berth.Retention{TTLSeconds: ttl}}))(t)
			return tb.Must(s.Snapshot(ctx, id))(t).ExpiresAt
		}
		shorter := expiry(new(1))
		tb.Equal(t, "the gain", expiry(new(660)).Sub(shorter), time.Minute)
		tb.Equal(t, "it lasts for ever", expiry(nil).IsZero(), true)
	})

	t.Run("a chat adopts one that was rolled back", func(t *testing.T) {
		box := create(t, berth.SandboxOptions{})
		inBox(t, box, "echo first > file")
		id := tb.Must(box.Stop(ctx))(t).CurrentSnapshotID
		for range 2 { // The second rollback is to the current snapshot, from which a chat has gone on.
			chat := s.chat(t, berth.ChatOptions{SandboxID: box.ID})
			tb.Equal(t, "the file", shell(t, chat, "cat file; echo second > file"), "first")
			tb.Check(t, chat.Delete(ctx))
			tb.Must(box.Rollback(ctx, id))(t)
		}
	})

	t.Run("a command that a stop ends says so, though the sandbox is resumed at once", func(t *testing.T) {
		box := create(t, berth.SandboxOptions{})
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() { _, _ = box.Stop(ctx) })
			all.Go(func() { _, _ = box.Resume(ctx) })
			all.Go(func() {
				if end := endOf(t, box, "sleep .2"); strings.Contains(end, "unexpectedly") {
					t.Error(end)
				}
			})
		}
		all.Wait()
	})

	t.Run("files that are over the disk limit outlast a stop", func(t *testing.T) {
		box := create(t, berth.SandboxOptions{})
		inBox(t, box, "echo first > file")
		first := tb.Must(box.Stop(ctx))(t).CurrentSnapshotID
		_, _ = box.Exec(ctx, berth.Command{Cmd: "sh", Args: []string{"-c", "echo second > file; head -c 21000000 /dev/urandom > big"}}, berth.Stdio{}) // The limit may end it.
		tb.Equal(t, "no older snapshot stands for them", tb.Must(box.Stop(ctx))(t).CurrentSnapshotID == first, false)
		tb.Check(t, s.DeleteSnapshot(ctx, first))
		tb.Equal(t, "the file", inBox(t, box, "rm -f big; cat file"), "second")
	})
}

func TestSandboxesUnderAnotherSecret(t *testing.T) {
	t.Parallel()
	s, ctx := newServer(t, "BERTH_SECRET="+strings.Repeat("a", 32)), t.Context()
	secret := tb.Must(s.NewSandbox(ctx, berth.SandboxOptions{Env: map[string]string{"KEY": "s3cret-value"}}))(t)
	open := tb.Must(s.NewSandbox(ctx, berth.SandboxOptions{}))(t)
	restart := func(letter string) {
		tb.Check(t, s.stop())
		s.env = append(s.env, "BERTH_SECRET="+strings.Repeat(letter, 32))
		s.start(t)
	}
	restart("b")
	tb.Equal(t, "one with no secrets", inBox(t, open, "echo runs"), "runs")
	s.request(t, "POST", "/v1/sandboxes/"+secret.ID+"/exec", `{"cmd": "true"}`).is(t, 422, "secrets_unreadable")
	tb.Must(secret.Stop(ctx))(t)
	restart("a")
	tb.Equal(t, "its variable", inBox(t, secret, "echo $KEY"), "s3cret-value")
	onHost(t, "sh", "-c", `! grep -l s3cret-value "$0"/berth.db*`, s.dir)
}
