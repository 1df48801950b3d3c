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
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/scripted"
	tb "github.com/berth/berth/internal/testbed"
)

const soakUsers = 3

var (
	goroutinesLine = regexp.MustCompile(`(?m)^go_goroutines (\d+)$`)
	routineLine    = regexp.MustCompile(`.*level=INFO.*\n`)
)

// A soak is a server that is killed under its users.
type soak struct {
	*server
	model  *httptest.Server // The shared one would keep every request.
	client *berth.Client    // outlasts restarts

	down  sync.RWMutex // held during a restart
	kills atomic.Int64
}

// TestSoak runs for BERTH_SOAK_TIME. BERTH_SOAK_SEED repeats the choices of an
// earlier run, though not how they fall in time.
func TestSoak(t *testing.T) {
	t.Parallel()
	length := tb.Must(time.ParseDuration(cmp.Or(os.Getenv("BERTH_SOAK_TIME"), "40s")))(t)
	seed := tb.Must(strconv.ParseUint(cmp.Or(os.Getenv("BERTH_SOAK_SEED"), fmt.Sprint(rand.Uint32())), 10, 64))(t)
	t.Logf("BERTH_SOAK_SEED=%d BERTH_SOAK_TIME=%s", seed, length)

	s := &soak{model: httptest.NewServer(new(scripted.Model))}
	t.Cleanup(s.model.Close)
	s.server = newServer(t, onSQLite, "--idle-time=3s", "--max-live=4",
		"OPENAI_BASE_URL="+s.model.URL+"/v1", "GOOGLE_GEMINI_BASE_URL="+s.model.URL, "ANTHROPIC_BASE_URL="+s.model.URL)
	s.client = berth.NewClient(s.url, adminKey)
	s.client.HTTPClient = &http.Client{Transport: new(http.Transport)}
	before := s.census(t)

	began := time.Now()
	var working sync.WaitGroup
	defer working.Wait()
	users := make([]*user, soakUsers)
	for i := range users {
		users[i] = &user{soak: s, t: t, r: rand.New(rand.NewPCG(seed, uint64(i))), done: make(map[string]int)}
		working.Go(func() { users[i].work(began.Add(length)) })
	}
	// A restart would hide a leak of goroutines or descriptors, so the last third has none.
	s.killUntil(t, began.Add(length*2/3), rand.New(rand.NewPCG(seed, soakUsers)))
	working.Wait()
	done := map[string]int{"killed server": int(s.kills.Load())}
	for _, u := range users {
		for name, n := range u.done {
			done[name] += n
		}
	}
	t.Log("done:", done)
	if t.Failed() {
		t.Fatalf("the server's log, less its routine:\n%s", routineLine.ReplaceAllString(s.log(), ""))
	}

	for chat, err := range s.client.Chats(t.Context(), berth.ChatFilter{}) { // whose making or deleting a kill has cut short
		tb.Check(t, err)
		tb.Check(t, (&ledger{Chat: chat}).audit(t.Context(), t))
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
		s.restart(t)
	}
}

func (s *soak) restart(t *testing.T) {
	s.down.Lock()
	defer s.down.Unlock()
	s.kills.Add(1)
	s.kill()
	s.start(t)
}

// awaitUp waits out a restart. killed reports whether another has begun since.
func (s *soak) awaitUp() (killed func() bool) {
	s.down.RLock()
	defer s.down.RUnlock()
	kills := s.kills.Load()
	return func() bool { return s.kills.Load() != kills }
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
	s.client.HTTPClient.CloseIdleConnections()
	s.model.CloseClientConnections()
	c := make(census)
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
	c["mounts"], c["processes"] = s.mounts(fmt.Sprint("/proc/", pid)), len(s.children(t))+s.sandboxed()
	s.countDisk(t, c)
	return c
}

// mounts counts those of a process that come from the data directory.
func (s *soak) mounts(proc string) int {
	list, _ := os.ReadFile(proc + "/mountinfo")
	return strings.Count(string(list), filepath.Base(filepath.Dir(s.dir))+"/data/")
}

// sandboxed counts the processes in sandboxes, also in those of a server that was killed.
func (s *soak) sandboxed() (n int) {
	procs, _ := filepath.Glob("/proc/[0-9]*")
	for _, proc := range procs {
		n += min(1, s.mounts(proc))
	}
	return n
}

// countDisk counts a database by its pages in use, since SQLite keeps the free ones for later.
func (s *soak) countDisk(t *testing.T, c census) {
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
