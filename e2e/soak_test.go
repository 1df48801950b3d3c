package e2e

import (
	"cmp"
	"database/sql"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/scripted"
	"github.com/berth/berth/internal/storage/fs/layer"
	tb "github.com/berth/berth/internal/testbed"
)

const soakUsers = 3

var (
	goroutinesLine = regexp.MustCompile(`(?m)^go_goroutines (\d+)$`)
	routineLine    = regexp.MustCompile(`.*level=INFO.*\n`)
)

// A soak is a server, or the nodes of a cluster, that is killed under its users.
type soak struct {
	nodes     []*server
	entrances []entrance       // one for each node
	model     *httptest.Server // The shared one would keep every request.

	down          sync.RWMutex // held during a restart
	kills, losses atomic.Int64 // A loss is a kill that takes the sandboxes' directories too.
}

// An entrance is a way to a node that outlasts its restarts.
type entrance struct {
	url    string
	client *berth.Client
}

// faults counts those so far.
type faults struct{ kills, losses int64 }

func newSoak(t *testing.T) *soak {
	s := &soak{model: httptest.NewServer(new(scripted.Model))}
	t.Cleanup(s.model.Close)
	flags := []string{"--idle-time=3s", fmt.Sprint("--sandbox-disk=", soakDisk)}
	env := []string{"OPENAI_BASE_URL=" + s.model.URL + "/v1", "GOOGLE_GEMINI_BASE_URL=" + s.model.URL, "ANTHROPIC_BASE_URL=" + s.model.URL}
	if os.Getenv("BERTH_SOAK_CLUSTER") == "" {
		s.nodes = []*server{newBinary(t, slices.Concat(flags, env, []string{onSQLite, "--max-live=4"})...)}
	} else {
		c := newBinaryCluster(t, slices.Concat(flags, env, []string{"--max-live=2", "--lease=10s"})...)
		s.nodes = []*server{c.a, c.b}
	}
	for _, node := range s.nodes {
		client := berth.NewClient(node.url, adminKey)
		client.HTTPClient = &http.Client{Transport: new(http.Transport)}
		s.entrances = append(s.entrances, entrance{node.url, client})
	}
	return s
}

func (s *soak) clustered() bool { return len(s.nodes) > 1 }

// TestSoak runs for BERTH_SOAK_TIME, on a cluster if BERTH_SOAK_CLUSTER is set.
// BERTH_SOAK_SEED repeats the choices of an earlier run, though not how they fall in time.
func TestSoak(t *testing.T) {
	t.Parallel()
	length := tb.Must(time.ParseDuration(cmp.Or(os.Getenv("BERTH_SOAK_TIME"), "15s")))(t)
	seed := tb.Must(strconv.ParseUint(cmp.Or(os.Getenv("BERTH_SOAK_SEED"), fmt.Sprint(rand.Uint32())), 10, 64))(t)
	t.Logf("BERTH_SOAK_SEED=%d BERTH_SOAK_TIME=%s", seed, length)
	s := newSoak(t)
	before := s.census(t)

	began := time.Now()
	var working sync.WaitGroup
	defer working.Wait()
	users := make([]*user, soakUsers)
	for i := range users {
		users[i] = &user{soak: s, entrance: s.entrances[i%len(s.nodes)], t: t, r: rand.New(rand.NewPCG(seed, uint64(i))), done: make(map[string]int)}
		working.Go(func() { users[i].work(began.Add(length)) })
	}
	// A restart would hide a leak of goroutines or descriptors, so the last third has none.
	s.killUntil(t, began.Add(length*2/3), rand.New(rand.NewPCG(seed, soakUsers)))
	working.Wait()
	done := map[string]int{"killed server": int(s.kills.Load()), "power loss": int(s.losses.Load())}
	for _, u := range users {
		for name, n := range u.done {
			done[name] += n
		}
	}
	t.Log("done:", done)
	if t.Failed() {
		for _, node := range s.nodes {
			t.Logf("the log of %s, less its routine:\n%s", node.url, routineLine.ReplaceAllString(node.log(), ""))
		}
		return
	}

	for chat, err := range s.entrances[0].client.Chats(t.Context(), berth.ChatFilter{}) { // whose making or deleting a kill has cut short
		tb.Check(t, err)
		tb.Check(t, newLedger(chat, nil).audit(t.Context(), t))
		tb.Check(t, chat.Delete(t.Context()))
	}
	var after census
	defer func() { t.Logf("before: %v\nafter:  %v", before, after) }()
	tb.Eventually(t, "all is as it began", func() bool {
		after = s.census(t)
		return after.within(before)
	})
}

func (s *soak) killUntil(t *testing.T, end time.Time, r *rand.Rand) {
	for !t.Failed() {
		uptime := time.Duration(r.Int64N(int64(25 * time.Second)))
		if uptime > time.Until(end) {
			return
		}
		time.Sleep(uptime)
		s.restart(t, anyOf(r, s.nodes...))
	}
}

// restart kills a node. In a cluster that loses its whole directory, and on one machine, every other time, its sandboxes.
func (s *soak) restart(t *testing.T, node *server) {
	s.down.Lock()
	defer s.down.Unlock()
	var lost string
	switch kills := s.kills.Add(1); {
	case s.clustered():
		lost = node.dir
	case kills%2 == 1:
		lost = filepath.Join(node.dir, "sandboxes")
	}
	if lost != "" {
		s.losses.Add(1)
	}
	if node.kill(); lost != "" {
		tb.Eventually(t, "its sandboxes have ended", func() bool { return node.sandboxed() == 0 })
		tb.Check(t, layer.Remove(lost))
	}
	node.start(t)
}

// awaitUp waits out a restart.
func (s *soak) awaitUp() faults {
	s.down.RLock()
	defer s.down.RUnlock()
	return faults{s.kills.Load(), s.losses.Load()}
}

// A census counts what a server holds, by name.
type census map[string]int

// slack is how much of each may stay: SQLite keeps its pool of connections and the records of use.
var slack = census{"database descriptors": 64, "database KiB": 1 << 10}

func (c census) within(before census) bool {
	for name := range c {
		if c[name] > before[name]+slack[name] {
			return false
		}
	}
	return true
}

func (s *soak) census(t *testing.T) census {
	s.model.CloseClientConnections()
	c := census{"processes": s.sandboxed()}
	for i, node := range s.nodes {
		s.entrances[i].client.HTTPClient.CloseIdleConnections()
		c["mounts"] += node.mounts(fmt.Sprint("/proc/", node.cmd.Process.Pid))
		c["processes"] += len(node.children(t))
		c["sandboxes"] += node.entries(t, "sandboxes")
		if !s.clustered() { // A node keeps caches, and connections to the others, the database and the bucket.
			node.countHandles(t, c)
			node.countDisk(t, c)
		}
	}
	return c
}

func (s *server) countHandles(t *testing.T, c census) {
	pid := s.cmd.Process.Pid
	for _, path := range tb.Must(filepath.Glob(fmt.Sprint("/proc/", pid, "/fd/*")))(t) {
		if target, _ := os.Readlink(path); strings.Contains(filepath.Base(target), ".db") {
			c["database descriptors"]++
		} else {
			c["descriptors"]++
		}
	}
	metrics := s.request(t, "GET", "/metrics", "", "Connection", "close").body
	match := goroutinesLine.FindStringSubmatch(metrics)
	if match == nil {
		t.Fatalf("the metrics do not count goroutines:\n%s", metrics)
	}
	c["goroutines"] = tb.Must(strconv.Atoi(match[1]))(t)
}

// mounts counts those of a process that come from the data directory.
func (s *server) mounts(proc string) int {
	list, _ := os.ReadFile(proc + "/mountinfo")
	return strings.Count(string(list), filepath.Base(filepath.Dir(s.dir))+"/data/")
}

// sandboxed counts the processes in sandboxes, also in those of a server that was killed.
func (s *server) sandboxed() (n int) {
	procs, _ := filepath.Glob("/proc/[0-9]*")
	for _, proc := range procs {
		n += min(1, s.mounts(proc))
	}
	return n
}

func (s *soak) sandboxed() (n int) {
	for _, node := range s.nodes {
		n += node.sandboxed()
	}
	return n
}

// countDisk counts a database by its pages in use, since SQLite keeps the free ones for later.
func (s *server) countDisk(t *testing.T, c census) {
	_ = filepath.Walk(s.dir, func(path string, info fs.FileInfo, err error) error {
		switch name := strings.TrimPrefix(path, s.dir); {
		case err != nil: // It is being deleted.
		case name == "/berth.db" || name == "/blobs.db":
			db := tb.Must(sql.Open("sqlite", "file:"+path+"?mode=ro&_pragma=busy_timeout(10000)"))(t)
			defer db.Close()
			var size int
			tb.Check(t, db.QueryRow(`SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size`).Scan(&size))
			c["database KiB"] += size >> 10
		case filepath.Dir(name) == "/" && strings.Contains(name, ".db-"):
		case !info.IsDir():
			c["file KiB"] += int(info.Size() >> 10)
			fallthrough
		default:
			c["files"]++
		}
		return nil
	})
}
