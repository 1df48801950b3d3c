package vercel

import (
	"cmp"
	"net/http"
	"runtime"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/sandbox/standalone"
	"github.com/berth/berth/internal/storage/db"
)

const (
	region = "berth"
	cwd    = "/vercel/sandbox"
)

// reply answers with a sandbox and its latest session, unless there is an error.
func (s *server) reply(w http.ResponseWriter, r *http.Request, b standalone.Sandbox, err error) error {
	return api.Reply(w, s.describe(r, b, b.Session), err)
}

// describe returns all that any reply says of a sandbox. The SDK drops what it does not expect.
func (s *server) describe(r *http.Request, b standalone.Sandbox, session standalone.Session) object {
	routes := s.Routes(r, b.ID, b.Ports)
	if isV1(r) {
		return object{"sandbox": wireSandboxV1(b), "routes": routes}
	}
	return object{"sandbox": wireSandbox(b), "session": wireSession(session), "routes": routes}
}

// wireCommon returns the fields that a sandbox and a session both have.
func wireCommon(session standalone.Session, resources standalone.Resources, network standalone.Network) object {
	wire := object{
		"status": "running", "region": region, "runtime": "snapshot", "cwd": cwd,
		"vcpus": cmp.Or(resources.CPUs, session.Resources.CPUs, float64(runtime.NumCPU())), "memory": cmp.Or(resources.MemoryMB, session.Resources.MemoryMB),
	}
	if session.Stopped() {
		wire["status"] = "stopped"
	}
	if network.Policy != nil {
		wire["networkPolicy"] = wirePolicy(network)
	}
	return wire
}

func wireSession(session standalone.Session) object {
	wire := wireCommon(session, session.Resources, session.Network)
	wire["id"], wire["timeout"], wire["sourceSnapshotId"] = session.ID(), session.Timeout.Milliseconds(), session.SnapshotID
	started, stopped := session.StartedAt.UnixMilli(), session.StoppedAt.UnixMilli()
	wire["requestedAt"], wire["createdAt"], wire["startedAt"], wire["updatedAt"] = started, started, started, started
	if session.Stopped() {
		wire["requestedStopAt"], wire["stoppedAt"], wire["updatedAt"], wire["duration"] = stopped, stopped, stopped, stopped-started
		wire["stopReason"] = cmp.Or(session.StopReason, standalone.Requested)
	}
	if used := session.Usage; used != nil {
		wire["activeCpuDurationMs"], wire["networkTransfer"] = used.CPUTime.Milliseconds(), object{"ingress": used.Received, "egress": used.Sent}
	}
	if session.StopReason == standalone.Snapshotted {
		wire["snapshottedAt"] = stopped
	}
	return wire
}

// wireSandboxV1 shows a sandbox as its latest session.
func wireSandboxV1(b standalone.Sandbox) object {
	wire := wireSession(b.Session)
	wire["id"], wire["createdAt"] = b.ID, b.CreatedAt.UnixMilli()
	return wire
}

func wireSandbox(b standalone.Sandbox) object {
	wire := wireCommon(b.Session, b.Resources, b.Network)
	wire["name"], wire["persistent"], wire["timeout"], wire["currentSessionId"] = b.Name, b.Persistent, b.Timeout.Milliseconds(), b.Session.ID()
	wire["createdAt"], wire["updatedAt"] = b.CreatedAt.UnixMilli(), b.UpdatedAt.UnixMilli()
	wire["statusUpdatedAt"] = cmp.Or(b.Session.StoppedAt, b.Session.StartedAt).UnixMilli()
	total := b.Totals()
	wire["totalDurationMs"], wire["totalActiveCpuDurationMs"] = total.Duration.Milliseconds(), total.Usage.CPUTime.Milliseconds()
	wire["totalIngressBytes"], wire["totalEgressBytes"] = total.Usage.Received, total.Usage.Sent
	if b.Runtime != "" {
		wire["runtime"], wire["image"] = b.Runtime, b.Runtime
	}
	if deadline := b.Session.Deadline(); !b.Stopped() && !deadline.IsZero() {
		wire["expiresAt"] = deadline.UnixMilli()
	}
	if b.CurrentSnapshotID != "" {
		wire["currentSnapshotId"] = b.CurrentSnapshotID
	}
	if len(b.Tags) > 0 {
		wire["tags"] = b.Tags
	}
	if b.Retention.Lifetime != nil {
		wire["snapshotExpiration"] = b.Retention.Lifetime.Milliseconds()
	}
	if b.Retention.Keep > 0 {
		keep := object{"count": b.Retention.Keep, "deleteEvicted": !b.Retention.SpareEvicted}
		if wire["keepLastSnapshots"] = keep; b.Retention.KeptLifetime != nil {
			keep["expiration"] = b.Retention.KeptLifetime.Milliseconds()
		}
	}
	return wire
}

func wireSnapshot(snap db.Snapshot) object {
	created := snap.CreatedAt.UnixMilli()
	wire := object{
		"id": snap.ID, "sourceSandboxId": snap.SandboxID, "sourceSessionId": sourceSession(snap), "region": region, "status": "created",
		"creationMethod": "manual", "sizeBytes": snap.Size(), "createdAt": created, "updatedAt": created,
	}
	if snap.Automatic() {
		wire["creationMethod"] = "automatic"
	}
	if snap.ParentID != "" {
		wire["parentId"] = snap.ParentID
	}
	if !snap.ExpiresAt.IsZero() {
		wire["expiresAt"] = snap.ExpiresAt.UnixMilli()
	}
	return wire
}

func sourceSession(snap db.Snapshot) string {
	if snap.SandboxID == "" {
		return ""
	}
	return standalone.SessionID(snap.SandboxID, max(snap.Session, 1))
}
