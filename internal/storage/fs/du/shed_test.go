package du_test

import (
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/berth/berth/internal/storage/fs/du"
	tb "github.com/berth/berth/internal/testbed"
)

func TestShedDropsTheLeast(t *testing.T) {
	for _, c := range []struct {
		mebibytes int64
		want      []string
	}{
		{0, nil},
		{1, []string{"dir/new-big"}},
		{5, []string{"dir/new-big", "new-middle"}},
		{8, []string{"old-big"}},
		{9, []string{"dir/new-big", "old-big"}},
	} {
		dir := tb.TempDir(t)
		run := func(script string) {
			cmd := exec.Command("sh", "-ec", script)
			cmd.Dir = dir
			tb.Check(t, cmd.Run())
		}
		run(`head -c 8M /dev/urandom > old-big; echo a > old-small; mkdir dir; echo a > dir/old`)
		since := time.Now()
		tb.Eventually(t, "the filesystem's clock has moved on", func() bool {
			run("touch new-small")
			return tb.Must(os.Stat(dir + "/new-small"))(t).ModTime().After(since)
		})
		run(`head -c 4M /dev/urandom > dir/new-big; head -c 2M /dev/urandom > new-middle; echo a > new-small`)

		var dropped []string
		shed := du.Shed{Since: since, Dropped: func(path string, _ int64) { dropped = append(dropped, path) }}
		tb.Check(t, shed.Run(dir, c.mebibytes*mebibyte))
		tb.Equal(t, "dropped", slices.Sorted(slices.Values(dropped)), c.want)
		for _, path := range []string{"old-big", "old-small", "dir/old", "dir/new-big", "new-middle", "new-small"} {
			_, err := os.Stat(dir + "/" + path)
			tb.Equal(t, path+" is gone", err != nil, slices.Contains(c.want, path))
		}
	}
}
