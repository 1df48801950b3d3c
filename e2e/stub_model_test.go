package e2e

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway/model"
)

// A stubAnswer is one reply of the model's: text, or the name and the input of a tool.
type stubAnswer struct {
	id, tool, text string
}

func (a stubAnswer) block() object {
	if a.tool != "" {
		return object{"type": "tool_use", "id": a.id, "name": a.tool, "input": json.RawMessage(a.text)}
	}
	return object{"type": "text", "text": a.text}
}

// stubModel returns the default model of a stub, by which a request shows which has sent it.
func stubModel(name string) string { return "stub-" + name }

// toGateway joins its stdio to the gateway.
var toGateway = "exec 3<>/dev/tcp/" + strings.Replace(strings.TrimPrefix(sandbox.GatewayURL, "http://"), ":", "/", 1) + "; cat <&0 >&3 & exec cat <&3"

// ask makes one call to the model, from inside the sandbox.
func (s *stubSession) ask(ctx context.Context, history []object, emit func(event.Data)) (stubAnswer, error) {
	a := stubAnswer{id: unique()}
	body := driver.JSON(object{"model": s.opts.Model, "stream": true, "system": s.system, "messages": history, "output_config": object{"effort": s.effort}})
	req, err := http.NewRequestWithContext(ctx, "POST", sandbox.GatewayURL+model.Anthropic.Path+"/v1/messages", bytes.NewReader(body))
	if err != nil {
		return a, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := (&http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return s.pipe(ctx, "bash", "-c", toGateway)
	}}).RoundTrip(req)
	if err != nil {
		return a, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return a, errors.New(resp.Status)
	}
	var text strings.Builder
	lines := bufio.NewScanner(resp.Body)
	for lines.Buffer(nil, driver.MaxLine); lines.Scan(); {
		switch e := gjson.Parse(strings.TrimPrefix(lines.Text(), "data: ")); e.Get("type").Str {
		case "content_block_start":
			a.tool = e.Get("content_block.name").Str
		case "content_block_delta":
			text.WriteString(e.Get("delta.text").Str + e.Get("delta.partial_json").Str)
			emit(event.TextDelta{ID: a.id, Text: e.Get("delta.text").Str}) // The log drops an empty one.
		case "message_stop":
			a.text = text.String()
			return a, nil
		}
	}
	return a, cmp.Or(context.Cause(ctx), io.ErrUnexpectedEOF)
}
