package cgroup

import (
	"math"
	"path/filepath"
	"strconv"
	"strings"
)

// FreeMemory returns a function that reads how many more bytes this process and its groups could use without swapping: the least that
// the host has, or that a limit leaves on its cgroup or one above. What cannot be read counts as unlimited.
func FreeMemory() func() int64 { return freeMemory("/proc") }

func freeMemory(proc string) func() int64 {
	own, unified := ownDir(filepath.Join(proc, "self"), Memory)
	limitFile, usageFile, prefix := "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"
	if unified {
		limitFile, usageFile, prefix = "memory.max", "memory.current", ""
	}
	return func() int64 {
		free := int64(math.MaxInt64)
		if kB, ok := field(read(proc, "meminfo"), "MemAvailable:"); ok {
			free = kB << 10
		}
		for dir := own; dir != "" && dir != "/"; dir = filepath.Dir(dir) {
			limit, ok := number(read(dir, limitFile))
			if !ok || limit > math.MaxInt64/2 { // For none, v2 has "max", and v1 a huge number.
				continue
			}
			used, _ := number(read(dir, usageFile))
			stat := read(dir, "memory.stat")
			for _, cache := range []string{"active_file", "inactive_file", "slab_reclaimable"} { // The kernel gives these up.
				n, _ := field(stat, prefix+cache)
				used -= n
			}
			kernel, _ := number(read(dir, "memory.kmem.usage_in_bytes")) // v1 does not say how much of it is cache, which most is.
			free = min(free, limit-used+kernel)
		}
		return free
	}
}

// field returns the number after name, in text that has a name and a number on each line.
func field(text, name string) (int64, bool) {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == name {
			return number(words[1])
		}
	}
	return 0, false
}

func number(text string) (int64, bool) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return n, err == nil
}
