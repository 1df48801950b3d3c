package vercel

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/standalone"
)

// memoryPerCPU is the megabytes that Vercel gives with each vCPU.
const memoryPerCPU = 2048

// anyRegion has the regions that ask for nothing: the SDK's default, and the one that berth reports.
var anyRegion = []string{"", "iad1", region}

// settings are the options of a create, a fork and an update. One that is absent changes nothing.
type settings struct {
	Persistent         *bool
	Timeout            *float64
	Runtime, Image     string
	Ports              []int
	Env, Tags          map[string]string
	Resources          *struct{ Vcpus, Memory float64 }
	NetworkPolicy      *policy
	SnapshotExpiration *float64
	KeepLastSnapshots  nullable[keepLast]

	ProjectID string // berth has no projects.

	// These are refused, unless they ask for nothing.
	Region, NetworkID          string
	FailoverRegions            []string
	Mounts                     map[string]any
	Credentials                map[string]bool
	ExpiryNotificationLeadTime float64
}

type keepLast struct {
	Count         int
	Expiration    *float64
	DeleteEvicted *bool
}

// A nullable is an option that null clears.
type nullable[T any] struct {
	given bool
	value *T
}

func (n *nullable[T]) UnmarshalJSON(text []byte) error {
	n.given = true
	return decode(text, &n.value)
}

// readSettings decodes r's body into v, of which q is part. A program asks only for vCPUs, so the memory that comes with
// them is lowered to the operator's limit, and not refused.
func (s *server) readSettings(w http.ResponseWriter, r *http.Request, v any, q *settings) error {
	err := readBody(w, r, v)
	if asked := q.Resources; asked != nil {
		megabytes := int64(cmp.Or(asked.Memory, asked.Vcpus*memoryPerCPU))
		asked.Memory = float64(s.Sandboxes.AtMost(standalone.Resources{MemoryMB: megabytes}).MemoryMB)
	}
	return cmp.Or(err, s.CheckPorts(r, q.Ports))
}

// apply changes what q gives.
func (q settings) apply(to *standalone.Settings) (err error) {
	if to.Runtime = cmp.Or(q.Image, q.Runtime, to.Runtime); q.Persistent != nil {
		to.Persistent = *q.Persistent
	}
	if q.Ports != nil {
		to.Ports = q.Ports
	}
	if q.Env != nil {
		to.Env = q.Env
	}
	if q.Tags != nil {
		to.Tags = q.Tags
	}
	if q.Resources != nil {
		to.Resources = standalone.Resources{CPUs: q.Resources.Vcpus, MemoryMB: int64(q.Resources.Memory)}
	}
	if q.Timeout != nil {
		to.Timeout, err = duration("timeout", *q.Timeout)
	}
	if q.NetworkPolicy != nil && err == nil {
		to.Network, err = q.NetworkPolicy.translate()
	}
	return cmp.Or(q.refusal(), err, q.applyRetention(&to.Retention))
}

func (q settings) refusal() error {
	const oneRegion = "berth has no regions"
	switch {
	case q.Image != "" && q.Runtime != "":
		return fault.BadRequest("runtime and image cannot go together.")
	case q.Resources != nil && q.Resources.Vcpus <= 0:
		return fault.BadRequest("resources.vcpus must be above 0.")
	case !slices.Contains(anyRegion, q.Region):
		return unsupported("region", oneRegion)
	case len(q.FailoverRegions) > 0:
		return unsupported("failoverRegions", oneRegion)
	case len(q.Mounts) > 0:
		return unsupported("mounts", noDrives)
	case q.NetworkID != "":
		return unsupported("networkId", "a sandbox reaches private hosts only as berth's operator allows")
	case q.ExpiryNotificationLeadTime != 0:
		return unsupported("expiryNotificationLeadTime", "berth sends no webhook before a session times out")
	}
	for _, wanted := range q.Credentials {
		if wanted {
			return unsupported("credentials", "they are those of a team at Vercel. Inject a header with networkPolicy instead")
		}
	}
	return nil
}

func (q settings) applyRetention(to *standalone.Retention) (err error) {
	if q.SnapshotExpiration != nil {
		to.Lifetime, err = lifetime("snapshotExpiration", q.SnapshotExpiration)
	}
	if q.KeepLastSnapshots.given {
		*to = standalone.Retention{Lifetime: to.Lifetime}
	}
	keep := q.KeepLastSnapshots.value
	switch {
	case keep == nil || err != nil:
		return err
	case keep.Count < 1:
		return fault.BadRequest("keepLastSnapshots.count must be at least 1.")
	}
	to.Keep, to.SpareEvicted = keep.Count, keep.DeleteEvicted != nil && !*keep.DeleteEvicted
	to.KeptLifetime, err = lifetime("keepLastSnapshots.expiration", keep.Expiration)
	return err
}
