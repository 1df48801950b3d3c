package native

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
)

// Refuse writes an error as RFC 9457 has it.
func Refuse(w http.ResponseWriter, f *fault.Error) {
	refuse(w, api.Status(f), f.Code, f.Message, f.Problems...)
}

func refuse(w http.ResponseWriter, status int, code, detail string, problems ...fault.Problem) {
	body := berth.Error{Status: status, Title: http.StatusText(status), Code: code, Detail: detail}
	for _, p := range problems {
		body.Errors = append(body.Errors, berth.FieldError(p))
	}
	w.Header().Set("Content-Type", "application/problem+json")
	_ = api.WriteJSON(w, status, body)
}

func noRoute(mux *api.Mux, w http.ResponseWriter, r *http.Request) {
	allowed := slices.DeleteFunc([]string{"GET", "POST", "PUT", "PATCH", "DELETE"}, func(method string) bool {
		pattern := mux.Pattern(&http.Request{Method: method, URL: r.URL, Host: r.Host})
		return !strings.HasPrefix(pattern, method)
	})
	if len(allowed) == 0 {
		refuse(w, http.StatusNotFound, "route_not_found", fmt.Sprintf("There is no route %.200q. /openapi.json lists them.", r.URL.Path))
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	refuse(w, http.StatusMethodNotAllowed, "method_not_allowed", "This route takes "+strings.Join(allowed, ", ")+".")
}

// failure converts an error for the last line of a stream.
func failure(r *http.Request, err error) *event.Failure {
	f := api.Explain(r, err)
	return &event.Failure{Code: f.Code, Message: f.Message}
}
