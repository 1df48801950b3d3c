package vercel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/runes"
	"github.com/berth/berth/internal/sandbox/standalone"
)

// ndjson is the streams' media type. It has no charset, since the SDK compares the whole header.
const ndjson = "application/x-ndjson"

func logs(w http.ResponseWriter, r *http.Request, c *standalone.Command) error {
	out := api.OpenStream(w, r, ndjson)
	defer out.Close()
	sendOutput(out, r, c)
	return nil
}

// sendOutput sends a command's output as text, from its start to its end. The text is the same each time, since an SDK that
// reconnects skips as many characters as it has had.
func sendOutput(out *api.Stream, r *http.Request, c *standalone.Command) {
	partial := make(map[string][]byte) // the start of a character, by stream
	for chunk, err := range c.Output.Follow(r.Context()) {
		if err != nil {
			_ = sendASCII(out, object{"stream": "error", "data": wireError(api.Explain(r, err))})
			return
		}
		name := "stdout"
		if chunk.Stderr {
			name = "stderr"
		}
		var text []byte
		if text, partial[name] = runes.CutPartial(append(partial[name], chunk.Data...)); len(text) > 0 {
			_ = sendASCII(out, object{"stream": name, "data": string(text)}) // A client that has gone ends the context.
		}
	}
	for name, rest := range partial {
		if len(rest) > 0 {
			_ = sendASCII(out, object{"stream": name, "data": string(rest)})
		}
	}
}

// sendASCII sends a line with no byte above 127. Before version 3 the SDK decodes each piece of
// a stream by itself, and would break a character that lies across two.
func sendASCII(out *api.Stream, v object) error {
	text, err := json.Marshal(v)
	line := make([]byte, 0, len(text)+1)
	for _, r := range string(text) {
		if r < utf8.RuneSelf {
			line = append(line, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	return cmp.Or(err, out.Send(append(line, '\n')))
}
