package safejson_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/safejson"
	tb "github.com/berth/berth/internal/testbed"
)

type Embedded struct{ Steps []string }

type body struct {
	Embedded
	Messages []*struct {
		Parts []struct{ Input json.RawMessage } `json:"the_parts,omitempty"`
	}
	Env  map[string]string
	Data any
}

func TestOnlyWhatIsDecodedCounts(t *testing.T) {
	list := func(n int) string { return "[" + strings.Repeat("{},", n-1) + "{}]" }
	many, half := list(safejson.MaxValues+1), `{"the_parts":`+list(safejson.MaxValues/2)+`}`
	for name, c := range map[string]struct {
		text    string
		refused bool
	}{
		"a list":                   {`{"messages":` + many + `}`, true},
		"in another case":          {`{"meſſageS":` + many + `}`, true},
		"an embedded field":        {`{"\u0073teps":` + many + `}`, true},
		"lists that add up":        {`{"messages":[` + half + "," + half + `]}`, true},
		"a repeated name":          {`{"messages":[` + half + `],"messages":[` + half + `]}`, true},
		"a map":                    {`{"env":{` + strings.Repeat(`"":"",`, safejson.MaxValues) + `"":""}}`, true},
		"an interface":             {`{"data":[` + many + `]}`, true},
		"a list within the limit":  {`{"messages":` + list(safejson.MaxValues-2) + `}`, false},
		"a raw message":            {`{"messages":[{"the_parts":[{"input":` + many + `}]}]}`, false},
		"an unknown field":         {`{"other":` + many + `}`, false},
		"text that looks like one": {`{"data":"\"` + many + `"}`, false},
	} {
		want := map[bool]string{true: "too_large"}[c.refused]
		tb.Equal(t, "Unmarshal of "+name, fault.Code(safejson.Unmarshal([]byte(c.text), new(body))), want)
		_, err := safejson.Outline([]byte(c.text), new(body))
		tb.Equal(t, "Outline of "+name, fault.Code(err), want)
	}
}

func TestOutline(t *testing.T) {
	text := `{"messages":[{"the_parts":[{"input":[1]},{"input":null}]}],"env":{"a":"1","a":"\n"},"data":{"b":[2]},"steps":{},"other":[3]}`
	outline := tb.Must(json.Marshal(tb.Must(safejson.Outline([]byte(text), new(body)))(t)))(t)
	tb.Equal(t, "the outline", string(outline), `{"data":{"b":[2]},"env":{"a":"\n"},"messages":[{"the_parts":[{"input":true},{"input":null}]}],"other":true,"steps":{}}`)
}
