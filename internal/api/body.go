package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/safejson"
)

// The limits on a JSON request.
const (
	MaxBody      = 16 << 20
	MaxBuildBody = 128 << 20
)

// Limit returns r's body, which fails past limit bytes. One that is known to
// be longer is refused unread.
func Limit(w http.ResponseWriter, r *http.Request, limit int64) (io.Reader, error) {
	if r.ContentLength > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	return http.MaxBytesReader(w, r.Body, limit), nil
}

// ReadJSON returns r's body, which is a JSON object of at most limit bytes.
func ReadJSON(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	limited, err := Limit(w, r, limit)
	if err != nil {
		return nil, err
	}
	KeepBody(r, limit)
	rc, bodyTimeout := http.NewResponseController(w), 2*ClientTimeout(r)
	_ = rc.SetReadDeadline(time.Now().Add(bodyTimeout))
	body, err := readReserving(limited, exchangeOf(r).reserve)
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, malformed("The body did not arrive whole within %s.", bodyTimeout)
	}
	if err != nil {
		return nil, err
	}
	_ = rc.SetReadDeadline(time.Time{})
	if cost := int64(min(safejson.Values(body), safejson.MaxValues)) * safejson.ValueSize; cost > reserveStep && exchangeOf(r).reserve != nil {
		if err := exchangeOf(r).reserve(cost); err != nil {
			return nil, err
		}
	}
	return CheckJSON(body)
}

// reserveStep is the unit in which memory for a body is reserved. A smaller body, or decoded form, needs no reservation.
const reserveStep = 1 << 20

// readReserving reads a body, and calls reserve, unless that is nil, for each step after the first.
func readReserving(r io.Reader, reserve func(int64) error) ([]byte, error) {
	var body bytes.Buffer
	for {
		if n, err := body.ReadFrom(io.LimitReader(r, reserveStep)); err != nil || n < reserveStep {
			return body.Bytes(), err
		}
		if reserve != nil {
			if err := reserve(reserveStep); err != nil {
				return nil, err
			}
		}
	}
}

// CheckJSON checks that body is a JSON object, and strips a byte-order mark and white space. An empty body is an empty object.
func CheckJSON(body []byte) ([]byte, error) {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	switch deep := safejson.CheckDepth(body); {
	case deep != nil:
		return nil, deep
	case len(body) == 0:
		return []byte("{}"), nil
	case !utf8.Valid(body):
		return nil, malformed("The body is not UTF-8.")
	case !json.Valid(body):
		return nil, Malformed(json.Unmarshal(body, new(json.RawMessage)))
	case body[0] != '{':
		return nil, malformed("The body must be a JSON object.")
	}
	return body, nil
}

const maxFormFiles = 10_000

// EachFile calls f for each file of a multipart form, as it arrives. There must be one.
func EachFile(r *http.Request, f func(name string, part *multipart.Part) error) error {
	form, err := r.MultipartReader()
	for found := 0; err == nil; {
		var part *multipart.Part
		if part, err = form.NextPart(); errors.Is(err, io.EOF) && found > 0 {
			return nil
		} else if errors.Is(err, io.EOF) {
			return malformed("The form has no file: no part of it has a filename.")
		}
		if err != nil {
			break
		}
		if name := fileName(part); name != "" {
			if found++; found > maxFormFiles {
				return fault.TooLarge.New("too_large", "The form has more files than the limit of %d.", maxFormFiles)
			}
			if err = f(name, part); err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
				return err
			}
		}
	}
	return malformed("The body is not a multipart form with files: %v.", err)
}

var (
	quotedName = regexp.MustCompile(`(?is);\s*filename\s*=\s*"(.*?)"\s*(;\s*[\w*-]+=.*|;\s*)?$`)
	// Browsers and curl escape these three, as the HTML standard says, and leave a backslash as it is.
	browserEscapes = strings.NewReplacer("%22", `"`, "%0A", "\n", "%0D", "\r")
)

// fileName returns the name of the file in a part of a form, or "" if it is no file.
func fileName(part *multipart.Part) string {
	header := part.Header.Get("Content-Disposition")
	if _, params, err := mime.ParseMediaType(header); err == nil && strings.Contains(header, "filename*") {
		return params["filename"]
	} else if err == nil {
		return browserEscapes.Replace(params["filename"])
	}
	if match := quotedName.FindStringSubmatch(header); match != nil { // It is not MIME's quoting, as when it ends in a backslash.
		return browserEscapes.Replace(match[1])
	}
	_, bare, _ := strings.Cut(header, "filename=")
	return bare
}

// Malformed explains an error of encoding/json.
func Malformed(err error) error {
	if fault.TooLarge.Is(err) {
		return err
	}
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return malformed("The body is not valid JSON: %v, at byte %d.", e, e.Offset)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return malformed("%s cannot be a JSON %s.", e.Field, e.Value)
	}
	return malformed("The body cannot be read: %v.", err)
}

func malformed(format string, args ...any) error {
	return fault.Malformed.New("malformed_request", format, args...)
}
