package giselle

import (
	"net/http"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
)

// refuseAgentAPI writes an error of the routes below /agent-api.
func refuseAgentAPI(w http.ResponseWriter, f *fault.Error) {
	status, body := api.Status(f), object{"ok": false, "errorCode": "INTERNAL", "message": f.Message}
	switch f.Kind {
	case fault.Malformed, fault.Invalid:
		status, body["errorCode"] = http.StatusBadRequest, "INVALID_RESPONSE"
		body["error"] = object{"formErrors": []string{f.Message}, "fieldErrors": object{}}
		if f.Problems != nil {
			status, body["details"] = http.StatusUnprocessableEntity, details(f)
		}
	case fault.TooLarge:
		body["errorCode"] = "INVALID_RESPONSE"
	case fault.Unauthorized:
		body["errorCode"] = "UNAUTHORIZED"
	case fault.NotFound:
		body["errorCode"] = "NOT_FOUND"
	case fault.Forbidden:
		body["errorCode"] = "FORBIDDEN"
	case fault.Conflict:
		body["errorCode"] = "CONFLICT"
	case fault.Unconfigured:
		status = http.StatusInternalServerError
	default:
	}
	_ = api.WriteJSON(w, status, body)
}

// refuseChatAPI writes an error of the routes below /agents.
func refuseChatAPI(w http.ResponseWriter, f *fault.Error) {
	status, body := api.Status(f), object{"error": f.Message}
	switch {
	case f.Problems != nil:
		body["details"] = details(f)
	case f.Kind == fault.Invalid:
		status = http.StatusBadRequest
	case f.Kind == fault.Unauthorized:
		body["error"] = "Unauthorized"
	case f.Kind == fault.Unconfigured:
		status = http.StatusInternalServerError
	}
	_ = api.WriteJSON(w, status, body)
}

// details lists bad fields as upstream's validator does.
func details(f *fault.Error) (list []object) {
	for _, p := range f.Problems {
		list = append(list, object{"code": "custom", "path": []string{p.Field}, "message": p.Message})
	}
	return list
}

// refuseChat writes an error of the chat dialect, whose codes are its own.
func refuseChat(w http.ResponseWriter, f *fault.Error) {
	switch f.Kind {
	case fault.Malformed, fault.Invalid:
		_ = api.WriteJSON(w, http.StatusBadRequest, object{"ok": false, "errorCode": "INVALID_REQUEST", "message": f.Message})
	case fault.Failed, fault.Unconfigured:
		_ = api.WriteJSON(w, http.StatusInternalServerError, object{"ok": false, "errorCode": "INTERNAL_ERROR", "message": f.Message})
	default:
		refuseAgentAPI(w, f)
	}
}

// refuseBuild writes an error of /agent-api/build, which has shapes of its own.
func refuseBuild(w http.ResponseWriter, f *fault.Error) {
	switch f.Kind {
	case fault.Malformed, fault.Invalid:
		_ = api.WriteJSON(w, http.StatusBadRequest, object{"ok": false, "message": f.Message})
	case fault.Failed:
		_ = api.WriteJSON(w, http.StatusInternalServerError, object{"ok": false, "errorCode": "INTERNAL_ERROR", "message": f.Message})
	default:
		refuseAgentAPI(w, f)
	}
}

// refuseFile writes an error of the routes below /agent-api that serve files.
func refuseFile(w http.ResponseWriter, f *fault.Error) {
	status, code := api.Status(f), "FILE_ERROR"
	switch f.Kind {
	case fault.Invalid:
		status = http.StatusBadRequest
	case fault.Unauthorized:
		code = "UNAUTHORIZED"
	default:
	}
	_ = api.WriteJSON(w, status, object{"ok": false, "errorCode": code, "message": f.Message})
}

// refuseListener writes an error of the relay's stream. Only here is there no "ok".
func refuseListener(w http.ResponseWriter, f *fault.Error) {
	code := "INTERNAL"
	if f.Kind == fault.Unauthorized {
		code = "UNAUTHORIZED"
	}
	_ = api.WriteJSON(w, api.Status(f), object{"errorCode": code, "message": f.Message})
}
