package cgroup

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFreeMemory(t *testing.T) {
	const host = "MemTotal: 900 kB\nMemFree: 1 kB\nMemAvailable:     100 kB\n"
	const v1, v2 = "1 1 0:1 / DIR/fs rw - cgroup cgroup rw,memory\n", "1 1 0:1 / DIR/fs rw - cgroup2 cgroup2 rw\n"
	for name, c := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"nothing to read": {nil, math.MaxInt64},
		"no limit":        {map[string]string{"meminfo": host, "self/cgroup": "0::/a\n", "self/mountinfo": v2, "fs/a/memory.max": "max\n"}, 102400},
		"v2, with a limit above": {map[string]string{
			"meminfo": host, "self/cgroup": "0::/a/b\n", "self/mountinfo": v2, "fs/a/b/memory.max": "max\n",
			"fs/a/memory.max": "9000\n", "fs/a/memory.current": "8000\n", "fs/a/memory.stat": "file 999\ninactive_file 300\nactive_file 20\nslab_reclaimable 4\n",
		}, 1324},
		"v1": {map[string]string{
			"meminfo": host, "self/cgroup": "4:memory:/a\n", "self/mountinfo": v1, "fs/memory.limit_in_bytes": "9223372036854771712\n",
			"fs/a/memory.limit_in_bytes": "9000\n", "fs/a/memory.usage_in_bytes": "8000\n", "fs/a/memory.stat": "inactive_file 1\ntotal_inactive_file 300\n",
			"fs/a/memory.kmem.usage_in_bytes": "4\n",
		}, 1304},
	} {
		dir := t.TempDir()
		for path, text := range c.files {
			path = filepath.Join(dir, path)
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, []byte(strings.ReplaceAll(text, "DIR", dir)), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got := freeMemory(dir)(); got != c.want {
			t.Errorf("%s: %d bytes are free, want %d", name, got, c.want)
		}
	}
	if free := FreeMemory()(); free <= 0 || free == math.MaxInt64 {
		t.Errorf("this machine has %d bytes free", free)
	}
}
