package limit

import (
	"cmp"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/limit/cgroup"
	"github.com/berth/berth/internal/storage/db"
)

// The least that a sandbox may ask for, with which a shell still runs, and the most where the operator has no limit.
var (
	least = db.Resources{CPUs: 0.1, MemoryMB: 64}
	most  = db.Resources{CPUs: 1 << 10, MemoryMB: 1 << 24}
)

// Check reports limits that a sandbox cannot have as its own.
func (m *Manager) Check(own db.Resources) error {
	ceiling := m.InForce(most)
	return cmp.Or(
		checkAmount("CPUs", own.CPUs, least.CPUs, ceiling.CPUs, cgroup.CPU),
		checkAmount("MB of memory", own.MemoryMB, least.MemoryMB, ceiling.MemoryMB, cgroup.Memory),
	)
}

func checkAmount[T int64 | float64](unit string, asked, least, most T, c cgroup.Controller) error {
	switch {
	case asked > most:
		return fault.BadRequest("resources: %v %s is over this server's limit of %v (%s).", asked, unit, most, flags[c])
	case asked != 0 && asked < min(least, most):
		return fault.BadRequest("resources: %v %s is under the least, which is %v.", asked, unit, min(least, most))
	}
	return nil
}

// InForce returns the limits of a sandbox that has some of its own. The operator's may have been lowered since those were checked.
func (m *Manager) InForce(own db.Resources) db.Resources {
	return db.Resources{CPUs: lower(own.CPUs, m.cfg.CPUs), MemoryMB: lower(own.MemoryMB, m.cfg.Memory/megabyte)}
}

// lower returns the lower of two limits, of which zero is none.
func lower[T int64 | float64](a, b T) T { return min(cmp.Or(a, b), cmp.Or(b, a)) }

func (m *Manager) limitsOf(own db.Resources) cgroup.Limits {
	r := m.InForce(own)
	return cgroup.Limits{Memory: r.MemoryMB * megabyte, CPUs: r.CPUs, Processes: m.cfg.Processes}
}
