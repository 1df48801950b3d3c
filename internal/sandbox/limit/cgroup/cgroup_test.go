package cgroup_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/sandbox/limit/cgroup"
	tb "github.com/berth/berth/internal/testbed"
)

// Most of these tests run on plain directories in the shape of a v2 host's, since a
// host has its controllers in only one version.

var limits = cgroup.Limits{Memory: 64e6, CPUs: 1.5, Processes: 20}

// v2Host returns what stands for /proc/self, and for the cgroup that it names.
func v2Host(t *testing.T, controllers, procs string) (proc, own string) {
	proc, mount := t.TempDir(), t.TempDir()
	own = filepath.Join(mount, "berth.service")
	tb.Check(t, os.Mkdir(own, 0o755))
	for path, text := range map[string]string{
		proc + "/cgroup":            "0::/system.slice/berth.service\n",
		proc + "/mountinfo":         fmt.Sprintf("30 23 0:26 /system.slice %s rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n", mount),
		own + "/cgroup.type":        "domain\n",
		own + "/cgroup.controllers": controllers,
		own + "/cgroup.procs":       procs,
	} {
		tb.Check(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return proc, own
}

func read(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return string(text)
}

func TestV2Delegated(t *testing.T) {
	self := strconv.Itoa(os.Getpid())
	proc, own := v2Host(t, "cpu io memory pids\n", self+"\n")
	p := cgroup.OpenAt(proc, "test", limits)
	tb.Equal(t, "unenforced", len(p.Unenforced), 0)
	tb.Equal(t, "the leaf's process", read(own, "test-server/cgroup.procs"), self)
	tb.Equal(t, "handed down", read(own, "cgroup.subtree_control"), "+memory +cpu +pids")

	g := tb.Must(p.New(limits))(t)
	dir := g.Dir()
	for file, want := range map[string]string{"memory.max": "64000000", "memory.swap.max": "0", "cpu.max": "150000 100000", "pids.max": "20"} {
		tb.Equal(t, file, read(dir, file), want)
	}
	tb.Check(t, os.WriteFile(dir+"/memory.events", []byte("max 7\noom 0\noom_kill 0\noom_group_kill 0\n"), 0o644))
	tb.Equal(t, "hit by reclaim", g.Hit(cgroup.Memory), false)
	tb.Check(t, os.WriteFile(dir+"/memory.events", []byte("max 9\noom 1\noom_kill 1\noom_group_kill 0\n"), 0o644))
	tb.Equal(t, "hit by a kill", g.Hit(cgroup.Memory), true)
	restore := g.Yield()
	tb.Equal(t, "the least weight", read(dir, "cpu.weight"), "1")
	restore()
	tb.Equal(t, "the usual weight", read(dir, "cpu.weight"), "100")
	tb.Check(t, os.WriteFile(dir+"/cpu.idle", []byte("0"), 0o644))
	restore = g.Yield()
	tb.Equal(t, "idle, where the kernel has that", read(dir, "cpu.idle"), "1")
	restore()
	tb.Equal(t, "idle afterwards", read(dir, "cpu.idle"), "0")

	_ = p.Close() // Unlike a cgroup, a directory with files cannot be removed.
	tb.Equal(t, "taken back", read(own, "cgroup.subtree_control"), "-memory -cpu -pids")
}

func TestV2Shared(t *testing.T) {
	proc, own := v2Host(t, "cpu memory pids\n", fmt.Sprintln(os.Getppid())+fmt.Sprintln(os.Getpid()))
	p := cgroup.OpenAt(proc, "test", limits)
	for _, c := range limits.Controllers() {
		tb.Contains(t, string(c), fmt.Sprint(p.Unenforced[c]), "shares its cgroup", "Delegate=yes")
	}
	tb.Must(p.New(limits))(t)
	tb.Equal(t, "entries", len(tb.Must(os.ReadDir(own))(t)), 3)
}

func TestV2WithoutAController(t *testing.T) {
	proc, own := v2Host(t, "memory pids\n", fmt.Sprintln(os.Getpid()))
	p := cgroup.OpenAt(proc, "test", limits)
	tb.Equal(t, "unenforced", len(p.Unenforced), 1)
	tb.Contains(t, "cpu", fmt.Sprint(p.Unenforced[cgroup.CPU]), "cpu controller", "Delegate=yes")
	tb.Equal(t, "handed down", read(own, "cgroup.subtree_control"), "+memory +pids")
}

func TestV2Root(t *testing.T) {
	proc, own := v2Host(t, "cpu memory pids\n", "1\n2\n")
	tb.Check(t, os.Remove(own+"/cgroup.type"))
	p := cgroup.OpenAt(proc, "test", limits)
	tb.Equal(t, "unenforced", len(p.Unenforced), 0)
	tb.Equal(t, "a leaf", read(own, "test-server/cgroup.procs"), "")
	tb.Check(t, p.Close())
	tb.Equal(t, "handed down, for others too", read(own, "cgroup.subtree_control"), "+memory +cpu +pids")
}

// Being born in a group needs no controller, so this runs on the real v2 tree of a hybrid host too.
func TestV2Start(t *testing.T) {
	p := cgroup.Unified("berth-test")
	if p == nil {
		t.Skip("no cgroup2 filesystem")
	}
	g, err := p.New(limits)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		t.Skip("it needs a v2 cgroup that this user may write to:", err)
	}
	tb.Check(t, err)
	defer func() { tb.Check(t, g.Remove()) }()
	cmd := exec.Command("grep", "-q", "^0::.*/"+filepath.Base(g.Dir()), "/proc/self/cgroup")
	tb.Check(t, g.Start(cmd))
	tb.Check(t, cmd.Wait())
}

func TestSweep(t *testing.T) {
	open := func(name string) *cgroup.Parent {
		p := cgroup.Open(name, limits)
		t.Cleanup(func() { tb.Check(t, p.Close()) })
		for _, err := range p.Unenforced {
			t.Skip("it needs all three limits:", err)
		}
		return p
	}
	name := "berth-test" + tb.Marker()
	killed, running := open(name), open(name+"0")
	left, inUse := tb.Must(killed.New(limits))(t), tb.Must(running.New(limits))(t)
	open(name)
	_, err := os.Stat(left.Dir())
	tb.Equal(t, "the leftover is gone", os.IsNotExist(err), true)
	_, err = os.Stat(inUse.Dir())
	tb.Check(t, errors.Join(err, inUse.Remove(), left.Remove()))
}
