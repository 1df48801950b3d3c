package model

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// The rules must see in a request just what a provider's parser will.
func FuzzValue(f *testing.F) {
	for _, seed := range []string{
		`{}`, `[ ]`, `[1,-2.5e3 ,true,null]`, " {\n\"a\" : [ {\"b\":\"]}\"} ] ,\t\"a\":0}\r\n", `{"\\":"\\\"","\u0074ype":"\\\\","":""}`, `["\"[",[["{"]],":"]`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !gjson.Valid(text) {
			return
		}
		v := value(strings.TrimSpace(text))
		if !v.isObject() && !v.isArray() {
			return
		}
		var want []value
		decoder := json.NewDecoder(strings.NewReader(text))
		_, err := decoder.Token()
		for err == nil && decoder.More() {
			var raw json.RawMessage
			if from := decoder.InputOffset(); v.isObject() && len(want)%2 == 0 {
				_, err = decoder.Token()
				raw = bytes.TrimLeft([]byte(text[from:decoder.InputOffset()]), ", \t\r\n")
			} else {
				err = decoder.Decode(&raw)
			}
			want = append(want, value(raw))
		}
		if got := slices.Collect(v.elements()); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s has %q, want %q (%v)", text, got, want, err)
		}
	})
}
