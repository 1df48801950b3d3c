package vercel

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/safejson"
)

const noOption = "berth has no such option"

// readBody decodes r's body into v.
func readBody(w http.ResponseWriter, r *http.Request, v any) error {
	body, err := api.ReadJSON(w, r, api.MaxBody)
	if err != nil {
		return err
	}
	return decode(body, v)
}

// decode refuses, by name, an option that v lacks.
func decode(text []byte, v any) error {
	if err := safejson.CheckCount(text, v); err != nil {
		return err
	}
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.DisallowUnknownFields()
	err := dec.Decode(v)
	if err == nil || fault.Code(err) != "" {
		return err
	}
	if name, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
		return unsupported(name[:min(len(name), 80)], noOption)
	}
	return api.Malformed(err)
}

// refusePrivate refuses the SDK's private options in a query.
func refusePrivate(r *http.Request) error {
	for name := range r.URL.Query() {
		if strings.HasPrefix(name, "__") {
			return unsupported(name[:min(len(name), 80)], noOption)
		}
	}
	return nil
}

// duration reads milliseconds, of which there may be a fraction.
func duration(name string, ms float64) (time.Duration, error) {
	if ms < 1 || ms > 1e12 {
		return 0, fault.BadRequest("%s must be a number of milliseconds, from 1 to 1e12.", name)
	}
	return time.Duration(ms) * time.Millisecond, nil
}

// lifetime reads how long a snapshot lasts, where zero is for ever. It is nil if ms is.
func lifetime(name string, ms *float64) (*time.Duration, error) {
	switch {
	case ms == nil:
		return nil, nil
	case *ms == 0:
		return new(time.Duration), nil
	}
	d, err := duration(name, *ms)
	return &d, err
}
