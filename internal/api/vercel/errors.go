package vercel

import (
	"net/http"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/standalone"
)

const noDrives = "berth has no drives. A persistent sandbox keeps its own files"

func unsupported(option, why string) error {
	return fault.Invalid.New("unsupported_option", "%s cannot be honoured: %s.", option, why)
}

// status returns an error's status. On a 410 the SDK resumes the sandbox, or makes it again. It retries any request that
// gets a 5xx, so only transient errors have one.
func status(f *fault.Error) int {
	switch {
	case f.Kind == fault.Conflict && (f.Code == standalone.ErrStopped.Code || f.Code == standalone.ErrNoFiles.Code):
		return http.StatusGone
	case f.Kind == fault.Invalid:
		return http.StatusBadRequest
	case f.Kind == fault.Failed && f.Code != "internal":
		return http.StatusUnprocessableEntity
	}
	return api.Status(f)
}

func refuseV1(w http.ResponseWriter, f *fault.Error) {
	_ = api.WriteJSON(w, status(f), object{"error": wireError(f)})
}

// refuse writes an error, with Vercel's own code where programs look for that.
func refuse(w http.ResponseWriter, f *fault.Error) {
	switch f.Code {
	case "sandbox_exists":
		f = fault.Invalid.New("bad_request", "%s", f.Message)
	case "sandbox_not_found", "session_not_found":
		f = fault.NotFound.New("not_found", "%s", f.Message)
	}
	refuseV1(w, f)
}

func wireError(f *fault.Error) object { return object{"code": f.Code, "message": f.Message} }

// goneIfMissing gives the error for a missing snapshot to start from the status that it has after version 1.
func goneIfMissing(r *http.Request, err error) error {
	if code := fault.Code(err); code == standalone.ErrNoFiles.Code && !isV1(r) {
		return fault.Conflict.New(code, "%v", err)
	}
	return err
}
