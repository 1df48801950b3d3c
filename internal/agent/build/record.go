package build

import (
	"context"
	"errors"
	"log/slog"
	"syscall"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/storage/db"
)

// ErrCancelled is the error of a build that was cancelled by its id.
var ErrCancelled = fault.Conflict.New("cancelled", "The build was cancelled.")

var errAbandoned = fault.Unavailable.New("server_stopped", "The server that ran this build stopped. Its finished steps are in the cache.")

// AtFault reports whether a build's own content has caused its error, as opposed to a cancel or the state of the server.
func AtFault(err error) bool {
	f, ok := errors.AsType[*fault.Error](err)
	return ok && f.Kind != fault.Unavailable && f.Kind != fault.Busy && f.Kind != fault.Conflict
}

// LostItsServer reports whether a build has failed because the server that ran it stopped.
func LostItsServer(err error) bool {
	return fault.Code(err) == errAbandoned.Code || fault.Code(err) == fleet.ErrClosed.Code
}

// explain returns err as a build's record has it, or nil for nil.
func (j *job) explain(err error) *fault.Error {
	switch f, ok := errors.AsType[*fault.Error](err); {
	case err == nil:
		return nil
	case ok:
		return f.Kind.New(f.Code, "%s", j.secrets.mask(f.Message))
	case errors.Is(err, context.Canceled): // Its client has hung up.
		return ErrCancelled
	case errors.Is(err, syscall.ENOSPC):
		return fault.Unavailable.New("disk_full", "The server's disk is full.")
	}
	slog.Error("build failed", "id", j.record.ID, "error", err)
	return fault.Failed.New("internal", "The server failed. Its log has the cause, under %s.", j.record.ID)
}

// begin stores the job's record, unless the same build of its version is running.
func (j *job) begin() (created bool, err error) {
	if created, err = j.cfg.DB.CreateBuild(j.ctx, j.record, j.cfg.Ownership.Fence()); fault.Unavailable.Is(err) {
		j.end(Result{}, err) // The record may be there all the same, and would stay running.
	}
	return created, err
}

// end stores how the job has ended. If the database refuses, that is tried again in the background, so that the build does not stay running.
func (j *job) end(result Result, err error) {
	r := &j.record
	r.Status, r.SnapshotID, r.Cached, r.FinishedAt = db.BuildCompleted, result.SnapshotID, result.Cached, db.Now()
	if f := j.explain(err); f != nil {
		r.Status, r.ErrorCode, r.ErrorMessage, r.AtFault = db.BuildFailed, f.Code, f.Message, AtFault(err)
	}
	if r.ErrorCode == ErrCancelled.Code {
		r.Status = db.BuildCancelled
	}
	// Whoever sees the end may at once start another build, or delete the snapshot.
	j.release()
	j.vacate(r.ID)

	lines := j.stored.close()
	store := func() error {
		defer j.notify(r.ID)
		return j.cfg.DB.FinishBuild(context.WithoutCancel(j.ctx), *r, lines)
	}
	if err := store(); err != nil {
		slog.Warn("cannot store the end of a build yet", "id", r.ID, "error", err)
		j.builds.Go(func() { j.retry(store) })
	}
}

// retry repeats store until it succeeds or the builder closes. Then the next server to start, or another node, ends the build.
func (b *Builder) retry(store func() error) {
	for {
		select {
		case <-b.closing:
			return
		case <-time.After(time.Second):
		}
		if store() == nil {
			return
		}
	}
}

// Recover fails the builds whose server has gone, and wakes the followers, who may have missed a notification.
// A single machine calls it before its first build, and a node at each heartbeat.
func (b *Builder) Recover(ctx context.Context) error {
	defer b.followers.wakeAll()
	return b.cfg.DB.FailAbandonedBuilds(ctx, errAbandoned)
}
