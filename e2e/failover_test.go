package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	tb "github.com/berth/berth/internal/testbed"
)

// ends checks that a chat's log has no gap, and returns how each of its turns ended.
func (s *server) ends(t *testing.T, chat *berth.Chat) (ends []string) {
	for i, e := range s.request(t, "GET", "/v1/chats/"+chat.ID+"/events", "").lines(t) {
		if tb.Equal[any](t, "seq", e["seq"], float64(i+1)); e["type"] == "turn.finished" {
			failure, _ := e["error"].(object)
			ends = append(ends, fmt.Sprint(cmp.Or(failure["code"], e["status"])))
		}
	}
	return ends
}

// begin starts a long turn, and returns once it has text.
func (s *server) begin(t *testing.T, chat *berth.Chat) (next func(string) object) {
	next = s.watch(t, "POST", "/v1/chats/"+chat.ID+"/turns", `{"message": "SLOW 5000"}`)
	next("text.delta")
	return next
}

func TestNodesFail(t *testing.T) {
	t.Parallel()
	c := newBinaryCluster(t)

	t.Run("the owner is killed", func(t *testing.T) {
		var chats []*berth.Chat
		for _, cli := range someCLIs() {
			chat := c.a.chat(t, berth.ChatOptions{CLI: cli})
			say(t, chat, "SHELL echo kept > note")
			c.a.request(t, "PUT", "/v1/chats/"+chat.ID+"/files/put", "acknowledged").is(t, 204)
			chats = append(chats, via(t, c.b, chat))
		}
		unasked := c.a.chat(t, berth.ChatOptions{CLI: berth.Codex})
		c.a.begin(t, unasked)
		c.a.begin(t, chats[0])
		follower := c.b.watch(t, "GET", "/v1/chats/"+unasked.ID+"/events?follow=true", "")
		plain := c.a.request(t, "POST", "/vercel/v1/sandboxes", `{"timeout": 3000}`).lines(t)[0]["sandbox"].(object)["id"]
		persistent := tb.Must(c.a.NewSandbox(t.Context(), berth.SandboxOptions{Name: "persistent"}))(t)
		inBox(t, persistent, "echo kept > note")
		tb.Must(persistent.Stop(t.Context()))(t)
		tb.Must(persistent.Resume(t.Context()))(t)
		inBox(t, persistent, "echo again >> note")
		tb.Must(persistent.Stop(t.Context()))(t)
		building := c.a.watch(t, "POST", "/v1/builds", `{"steps": [{"cmd": "sleep", "args": ["1000"]}]}`)("build.started")["id"]
		buildFollower := c.b.watch(t, "GET", fmt.Sprint("/v1/builds/", building, "/log?follow=true"), "")
		c.a.kill()

		for _, chat := range chats {
			recalled := say(t, chat, "RECALL")
			tb.Equal(t, "its memory", recalled.Text()+recalled.notices(), "First prompt: SHELL echo kept > note")
			tb.Equal(t, "its files", shell(t, chat, "cat note put"), "kept\nacknowledged")
		}
		tb.Equal(t, "turns", c.b.ends(t, chats[0]), []string{"completed", "server_stopped", "completed"})
		tb.Contains(t, "a turn that nobody asks about", marshal(follower("turn.finished")), "server_stopped", "was lost")
		tb.Contains(t, "a build", marshal(buildFollower("build.finished")), "failed", "server_stopped")
		tb.Equal(t, "a stopped sandbox's files", inBox(t, tb.Must(c.b.Sandbox(t.Context(), "persistent"))(t), "cat note"), "kept\nagain")
		tb.Eventually(t, "a plain sandbox reaches its timeout", func() bool {
			return strings.Contains(c.b.request(t, "GET", fmt.Sprint("/vercel/v1/sandboxes/", plain), "").body, `"status":"stopped"`)
		})
		c.a.start(t)
	})

	t.Run("two nodes resume a sandbox that has no owner", func(t *testing.T) {
		box := tb.Must(c.a.NewSandbox(t.Context(), berth.SandboxOptions{Persistent: new(false)}))(t)
		inBox(t, box, "echo first > note")
		tb.Must(box.TakeSnapshot(t.Context(), berth.SnapshotOptions{}))(t)
		for session := 2; session < 5; session++ {
			var requests atomic.Int32
			replies := atOnce(func() reply {
				return []*server{c.a, c.b}[requests.Add(1)%2].request(t, "POST", "/v1/sandboxes/"+box.ID+"/exec", `{"cmd": "sh", "args": ["-c", "echo more >> note"]}`)
			})
			tb.Equal(t, "statuses", statuses(replies), slices.Repeat([]int{200}, len(replies)))
			tb.Equal(t, "all ran in one sandbox", inBox(t, box, "cat note"), "first"+strings.Repeat("\nmore", len(replies)))
			tb.Equal(t, "its session", tb.Must(box.Stop(t.Context()))(t).Session.Number, session)
		}
	})

	t.Run("the owner is paused past its lease", func(t *testing.T) {
		own := c.a.chat(t, berth.ChatOptions{CLI: berth.Codex})
		say(t, own, "SHELL echo first > note")
		chat := via(t, c.b, own)
		c.a.begin(t, own)
		shell(t, chat, "echo unsaved > note") // which also leaves a connection open between the nodes
		tb.Check(t, c.a.cmd.Process.Signal(syscall.SIGSTOP))
		resume := func() { _ = c.a.cmd.Process.Signal(syscall.SIGCONT) }
		defer resume()

		say(t, chat, "SHELL echo second >> note")
		const state = `SELECT head || (SELECT count(*) FROM events JOIN chats USING (chat_key) WHERE sandbox_id = $1) FROM sandboxes WHERE id = $1`
		before := c.sql(t, state, chat.SandboxID)
		resume()
		tb.Eventually(t, "it has joined again", func() bool { return len(c.sql(t, `SELECT address FROM nodes WHERE room >= 0`)) == 2 })
		tb.Eventually(t, "it serves", func() bool { _, err := c.a.Server(t.Context()); return err == nil })
		tb.Equal(t, "the checkpoint and the events", c.sql(t, state, chat.SandboxID), before)
		tb.Equal(t, "its files", shell(t, own, "cat note"), "first\nsecond")
		tb.Equal(t, "turns", c.a.ends(t, own), []string{"completed", "server_stopped", "completed"})
	})
}

func TestRollingUpgrade(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "--shutdown-grace=2m")
	for _, pair := range [][2]*server{{c.a, c.b}, {c.b, c.a}} {
		old, other := pair[0], pair[1]
		asking := berth.ChatOptions{Tools: berth.Tools{Client: []berth.ClientTool{weather}}}
		plain := func() string {
			return old.request(t, "POST", "/vercel/v1/sandboxes", "{}").lines(t)[0]["sandbox"].(object)["id"].(string)
		}
		box := "/vercel/v1/sandboxes/" + plain()
		command := old.request(t, "POST", box+"/cmd", `{"command": "sh", "args": ["-c", "echo begun; until [ -e go ]; do sleep 0.1; done; echo ended"]}`).lines(t)[0]["command"].(object)["id"]
		logs := other.open(t, "GET", fmt.Sprint(box, "/cmd/", command, "/logs"), "")
		defer logs.Body.Close()
		idle, busy, passing := old.chat(t, berth.ChatOptions{SandboxID: plain()}), old.chat(t, asking), other.chat(t, asking)
		shell(t, idle, "echo unsaved > note")
		shell(t, passing, "true")
		terminal := tb.Must(idle.Terminal(t.Context(), 80, 24))(t)
		defer terminal.Close()
		// Each turn waits for its call's answer: one on the old node, and one that streams through it.
		var streams []func(string) object
		for _, chat := range []*berth.Chat{busy, passing} {
			streams = append(streams, old.watch(t, "POST", "/v1/chats/"+chat.ID+"/turns", marshal(object{"message": askWeather})))
		}
		calls := []string{pending(t, busy, 1)[0].ID, pending(t, passing, 1)[0].ID}

		stopped := old.stopping(t)
		fresh := old.chat(t, berth.ChatOptions{})
		shell(t, fresh, "true")
		tb.Contains(t, "a chat that is handed over", say(t, idle, "SHELL cat note").Text(), "unsaved")
		tb.Equal(t, "both are on the other node", other.has(fresh.SandboxID) && other.has(idle.SandboxID), true)
		for i, chat := range []*berth.Chat{via(t, other, busy), passing} {
			tb.Must(chat.Answer(t.Context(), calls[i], output(`"fog"`)))(t)
			tb.Equal(t, "the turn", streams[i]("turn.finished")["status"], "completed")
			tb.Equal(t, "the next", say(t, chat, "RECALL").Text(), "First prompt: "+askWeather)
		}
		other.request(t, "POST", box+"/fs/mkdir", `{"path": "go"}`).is(t, 200)
		tb.Contains(t, "a command that ran on", string(tb.Must(io.ReadAll(logs.Body))(t)), "ended")
		stopped()
		tb.Equal(t, "nodes", len(c.sql(t, `SELECT address FROM nodes`)), 1)
		old.start(t)
	}
}

func TestClusterOutages(t *testing.T) {
	t.Parallel()
	database, bucket := tb.NewPostgres(t), tb.NewS3(t)
	c := startCluster(t, true, append(bucket.NewBucket(t), "BERTH_DATABASE_URL="+database.NewDatabase(t), sealingSecret))
	own := c.a.chat(t, berth.ChatOptions{Tools: berth.Tools{Client: []berth.ClientTool{weather}}})
	say(t, own, "SHELL echo kept > note")
	chat, path := via(t, c.b, own), "/v1/chats/"+own.ID
	ready := func(want int) {
		tb.Eventually(t, fmt.Sprint("both nodes answer ", want), func() bool {
			return c.a.request(t, "GET", "/readyz", "").status == want && c.b.request(t, "GET", "/readyz", "").status == want
		})
	}

	// How the turn ends depends on how soon the database is back. What was seen of it is stored, once.
	seen := try(t, chat, "SLOW 30", once[event.TextDelta](func() {
		database.Crash()
		database.Start(t)
	}))
	t.Log("across a restart, the turn is", seen.Status)
	tb.Equal(t, "deltas", strings.Count(c.a.request(t, "GET", path+"/events", "").body, `"turn":2,`), len(seen.Events))

	// While a turn waits, and for longer than a lease.
	const fences = `SELECT CAST(fence AS TEXT) FROM nodes ORDER BY fence`
	nodes := c.sql(t, fences)
	stream := c.b.watch(t, "POST", path+"/turns", marshal(object{"message": askWeather}))
	call := stream("call.requested")["id"].(string)
	database.Crash()
	ready(503)
	_, err := chat.Answer(t.Context(), call, output(`"lost"`))
	refused(t, err, 503, "database_unavailable")
	database.Start(t)
	ready(200)
	follower := c.b.watch(t, "GET", fmt.Sprint(path, "/events?follow=true&after=", via(t, c.b, own).LastSeq), "")
	tb.Must(chat.Answer(t.Context(), call, output(`"hail"`)))(t)
	tb.Contains(t, "the answer", marshal(follower("call.answered")), "hail")
	tb.Equal(t, "the turn", follower("turn.finished")["status"], "completed")
	tb.Equal(t, "the nodes", c.sql(t, fences), nodes)

	cut := try(t, chat, "SHELL echo more >> note; while [ ! -e go ]; do sleep 0.1; done", once[event.ToolStarted](func() {
		bucket.Crash()
		shell(t, chat, "touch go")
	}))
	cut.failed(t, "bucket_unavailable", "could not be saved")
	c.b.request(t, "PUT", path+"/files/put", "text").is(t, 503, "bucket_unavailable")
	ready(503)
	tb.Eventually(t, "no node takes work", func() bool { return len(c.sql(t, `SELECT address FROM nodes WHERE room >= 0`)) == 0 })
	refused(t, sendError(t, chat, "TEXT"), 503, "bucket_unavailable")
	bucket.Start(t)
	ready(200)
	say(t, chat, "TEXT")
	tb.Contains(t, "its files", c.b.request(t, "GET", path+"/files/note?turn=latest", "").body, "kept\nmore")
}

// Users append numbers to a file, through any node, while nodes come and go.
func TestChurn(t *testing.T) {
	t.Parallel()
	c := newBinaryCluster(t, "--idle-time=200ms", "--shutdown-grace=2m")
	nodes, urls := []*server{c.a, c.b}, []string{c.a.url, c.b.url}
	var turns atomic.Int64
	var gentle atomic.Bool
	gentle.Store(true)
	ctx, stop := context.WithCancel(t.Context())
	var users sync.WaitGroup
	defer users.Wait()
	defer stop()
	completed := make([][]string, 3)
	for user := range completed {
		id := c.a.chat(t, berth.ChatOptions{ID: fmt.Sprint("user", user), CLI: berth.Codex}).ID
		users.Go(func() {
			random := rand.New(rand.NewPCG(11, uint64(user)))
			for n := 0; ctx.Err() == nil; n++ {
				time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond) // Half the time, it is parked.
				started, end, err := sendOnce(urls[random.IntN(2)], id, fmt.Sprintf("SHELL echo %d >> numbers", n))
				if end == event.Completed {
					completed[user] = append(completed[user], fmt.Sprint(n))
					turns.Add(1)
				} else if _, answered := errors.AsType[*berth.Error](err); gentle.Load() && (started || answered && !strings.Contains(err.Error(), "is starting")) {
					t.Errorf("in a rolling upgrade, a turn is %q: %v", end, err)
				}
			}
		})
	}
	progress := func() {
		want := turns.Load() + 6
		tb.Eventually(t, "turns complete", func() bool { return turns.Load() >= want })
	}
	for round := range rounds(2, 20) {
		progress()
		tb.Check(t, nodes[round%2].stop())
		nodes[round%2].start(t)
	}
	progress()
	gentle.Store(false)
	for round := range rounds(1, 10) {
		if node := nodes[round%2]; round%4 < 2 {
			node.kill()
			node.start(t)
		} else {
			tb.Check(t, node.cmd.Process.Signal(syscall.SIGSTOP))
			tb.Eventually(t, "it is expelled", func() bool { return len(c.sql(t, `SELECT address FROM nodes`)) == 1 })
			tb.Check(t, node.cmd.Process.Signal(syscall.SIGCONT))
		}
		tb.Eventually(t, "two nodes work", func() bool {
			return slices.Equal(c.sql(t, `SELECT CAST(room >= 0 AS TEXT) FROM nodes`), []string{"true", "true"})
		})
		progress()
	}
	stop()
	users.Wait()
	for user, want := range completed {
		chat := tb.Must(c.a.Chat(t.Context(), fmt.Sprint("user", user)))(t)
		got := slices.DeleteFunc(strings.Fields(shell(t, chat, "cat numbers")), func(n string) bool { return !slices.Contains(want, n) })
		tb.Equal(t, "the numbers of completed turns", got, want)
		tb.Equal(t, "turns that have ended", len(c.a.ends(t, chat)), chat.Turns)
	}
	t.Log(turns.Load(), "turns completed")
}

// sendOnce runs a turn, as a client that does not resume a stream.
func sendOnce(url, chatID, message string) (started bool, end event.Status, _ error) {
	req, _ := http.NewRequest("POST", url+"/v1/chats/"+chatID+"/turns", strings.NewReader(marshal(object{"message": message})))
	req.Header.Set("Authorization", adminKey)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return false, "", err
	}
	defer resp.Body.Close()
	dec := json.NewDecoder(resp.Body)
	if resp.StatusCode != http.StatusOK {
		refusal := new(berth.Error)
		return false, "", errors.Join(dec.Decode(refusal), refusal)
	}
	for {
		var e event.Event
		if err := dec.Decode(&e); err != nil {
			return true, "", err
		}
		if finished, ok := e.Data.(event.TurnFinished); ok {
			return true, finished.Status, errors.New(marshal(finished))
		}
	}
}
