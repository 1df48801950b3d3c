package server

import (
	"golang.org/x/sys/unix"
)

// addGauges adds the metrics that are read rather than counted.
func (s *Server) addGauges(b services) {
	disk := func(blocks func(unix.Statfs_t) uint64) func() int64 {
		return func() int64 {
			var fs unix.Statfs_t
			_ = unix.Statfs(string(s.Dir), &fs) // On failure the gauge reads zero, which also raises an alert.
			return int64(blocks(fs)) * fs.Bsize
		}
	}
	for name, read := range map[string]func() int64{
		"berth_turns_running":     func() int64 { return int64(b.chats.Running()) },
		"berth_sandboxes_live":    func() int64 { live, _ := b.fleet.Count(); return int64(live) },
		"berth_sandboxes_waiting": func() int64 { _, waiting := b.fleet.Count(); return int64(waiting) },
		"berth_pool_ready":        func() int64 { ready, _ := b.fleet.Spares(); return int64(ready) },
		"berth_pool_starting":     func() int64 { _, starting := b.fleet.Spares(); return int64(starting) },
		"berth_disk_free_bytes":   disk(func(fs unix.Statfs_t) uint64 { return fs.Bavail }),
		"berth_disk_size_bytes":   disk(func(fs unix.Statfs_t) uint64 { return fs.Blocks }),
	} {
		b.metrics.Gauge(name, read)
	}
}
