package relay

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/tools/call"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/safejson"
)

// The types of [Post].
const (
	Dispatch = "relay.dispatch"
	Respond  = "relay.respond"
)

// MaxTimeoutMs is the longest wait that a dispatch may name.
const MaxTimeoutMs = 55_000

// A Post is the body of a POST to a relay.
type Post struct {
	Type string `json:"type"`
	Pair
	Request   *Request  `json:"request,omitempty"`
	TimeoutMs *int      `json:"timeoutMs,omitempty"`
	Response  *Response `json:"response,omitempty"`
}

// A Reply is the body of a relay's reply.
type Reply struct {
	OK        bool      `json:"ok"`
	Response  *Response `json:"response,omitempty"`
	ErrorCode string    `json:"errorCode,omitempty"`
	Message   string    `json:"message,omitempty"`
}

// The errors that are the relay's own.
var (
	ErrUnauthorized = fault.Unauthorized.New("unauthorized", "The relay session is unknown or has expired, or its token is wrong.")
	ErrNoBrowser    = fault.Conflict.New("no_browser", "No page is listening on this relay session.")
)

// ReadPost reads and checks a body.
func ReadPost(w http.ResponseWriter, r *http.Request) (p Post, err error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, call.MaxSize))
	if err = cmp.Or(err, safejson.CheckDepth(body)); err == nil {
		err = safejson.Unmarshal(body, &p)
	}
	switch {
	case err != nil:
	case !utf8.Valid(body): // Parts of it reach the log as they are.
		err = errors.New("it is not UTF-8")
	case p.SessionID == "" || p.Token == "":
		err = errors.New("it needs a sessionId and a token")
	case p.TimeoutMs != nil && (*p.TimeoutMs < 1 || *p.TimeoutMs > MaxTimeoutMs):
		err = errors.New("timeoutMs must be from 1 to 55000")
	case p.Type == Dispatch && p.Request != nil:
		_, err = p.Request.Question()
	case p.Type == Respond && p.Response != nil:
		err = p.Response.Check()
	default:
		err = errors.New("it must be a relay.dispatch with a request, or a relay.respond with a response")
	}
	if err != nil {
		return p, fault.Malformed.New("malformed_request", "The relay cannot take this body: %v", err)
	}
	return p, nil
}

// ServeDispatch asks the question of a dispatch, and writes the response.
func ServeDispatch(w http.ResponseWriter, r *http.Request, p Post, ask call.Asker) error {
	q, err := p.Request.Question()
	if err != nil {
		return err
	}
	if p.TimeoutMs != nil {
		q.Timeout = time.Duration(*p.TimeoutMs) * time.Millisecond
	}
	switch a, err := ask(r.Context(), q); {
	case err != nil:
		return err
	case a.Reason == event.Expired:
		write(w, http.StatusRequestTimeout, Reply{ErrorCode: "TIMEOUT", Message: a.Error})
	case a.Reason != "":
		return fault.Conflict.New("call_ended", "%s", a.Error)
	case a.Error != "":
		return fault.BadRequest("%s", a.Error)
	default:
		response := Response{Type: p.Request.responseType(), RequestID: q.ID}
		_ = safejson.Unmarshal(a.Output, &response) // It has been accepted as {fields} or {report}.
		write(w, http.StatusOK, Reply{OK: true, Response: &response})
	}
	return nil
}

// Refuse writes an error, with one of the few codes that the relay's clients know.
func Refuse(w http.ResponseWriter, f *fault.Error) {
	status, code := http.StatusInternalServerError, "INTERNAL"
	switch f.Kind {
	case fault.Malformed, fault.TooLarge:
		status, code = http.StatusBadRequest, "INVALID_RESPONSE"
	case fault.Invalid, fault.Busy:
		status, code = http.StatusUnprocessableEntity, "INVALID_RESPONSE"
	case fault.Unauthorized:
		status, code = http.StatusUnauthorized, "UNAUTHORIZED"
	case fault.NotFound:
		status, code = http.StatusNotFound, "NOT_FOUND"
	case fault.Unavailable:
		status = http.StatusServiceUnavailable
	case fault.Conflict:
		status, code = http.StatusConflict, "NO_BROWSER"
	default:
	}
	if f.Code == "rate_limit" {
		status, code = http.StatusTooManyRequests, "INTERNAL"
	}
	write(w, status, Reply{ErrorCode: code, Message: f.Message})
}

func write(w http.ResponseWriter, status int, reply Reply) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(encode(reply))
}
