package e2e

import (
	"bufio"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	tb "github.com/berth/berth/internal/testbed"
)

// A collector keeps the spans that it is sent.
type collector struct {
	url string // for OTLP over HTTP

	mu    sync.Mutex
	spans spans
}

// A span has its attributes, those of its resource, and its own fields.
type span map[string]string

type spans []span

func newCollector(t *testing.T) *collector {
	c := new(collector)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil && r.URL.Path == "/v1/traces" {
			c.add(t, body)
		}
	}))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

// realCollector receives with the OpenTelemetry Collector's own code, which "make test" builds.
func realCollector(t *testing.T) (_ *collector, grpcURL string) {
	needBinary(t)
	const program = "berth-test-collector"
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "" {
		t.Skip(program + ` is not in PATH, where "make test" puts it`)
	}
	ports := tb.FreePorts(t, 2)
	grpcAddress, httpAddress := fmt.Sprint("127.0.0.1:", ports[0]), fmt.Sprint("127.0.0.1:", ports[1])
	cmd := exec.Command(program, grpcAddress, httpAddress)
	cmd.Stderr = os.Stderr
	input, lines := tb.Must(cmd.StdinPipe())(t), bufio.NewScanner(tb.Must(cmd.StdoutPipe())(t))
	tb.Check(t, cmd.Start())
	c := &collector{url: "http://" + httpAddress}
	var reading sync.WaitGroup
	t.Cleanup(func() {
		tb.Check(t, input.Close())
		reading.Wait()
		tb.Check(t, cmd.Wait())
	})
	if lines.Buffer(nil, 8<<20); !lines.Scan() {
		t.Fatal("the collector did not start")
	}
	reading.Go(func() {
		for lines.Scan() {
			data, _ := base64.StdEncoding.DecodeString(lines.Text())
			c.add(t, data)
		}
	})
	return c, "http://" + grpcAddress
}

func (c *collector) add(t *testing.T, protobuf []byte) {
	var data tracepb.TracesData
	if err := proto.Unmarshal(protobuf, &data); err != nil {
		t.Error(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range data.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, s := range scope.Spans {
				flat := span{
					"trace": hex.EncodeToString(s.TraceId), "id": hex.EncodeToString(s.SpanId), "parent": hex.EncodeToString(s.ParentSpanId),
					"name": s.Name, "kind": s.Kind.String(), "start": fmt.Sprint(s.StartTimeUnixNano), "tracestate": s.TraceState,
					"status": s.Status.GetCode().String(), "message": s.Status.GetMessage(),
				}
				for _, a := range slices.Concat(resource.Resource.Attributes, s.Attributes) {
					value := a.Value.ProtoReflect()
					flat[a.Key] = value.Get(value.WhichOneof(value.Descriptor().Oneofs().Get(0))).String()
				}
				c.spans = append(c.spans, flat)
			}
		}
	}
}

func (c *collector) all() spans {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans)
}

// trace returns a trace's spans, by start, once its server has stopped.
func (c *collector) trace(t *testing.T, id string) (list spans) {
	t.Helper()
	tb.Eventually(t, "the trace has come", func() bool {
		list = slices.DeleteFunc(c.all(), func(s span) bool { return s["trace"] != id })
		return len(list) > 0
	})
	slices.SortStableFunc(list, func(a, b span) int { return strings.Compare(a["start"], b["start"]) })
	return list
}

// outline names the spans below a parent. It leaves out those that may be too short to be kept.
func (list spans) outline(parent string) string {
	var names []string
	for _, s := range list {
		if s["parent"] != parent || s["berth.span.kind"] != "" && s["berth.span.kind"] != "waiting" {
			continue
		}
		names = append(names, strings.TrimSuffix(s["name"]+"("+list.outline(s["id"])+")", "()"))
	}
	return strings.Join(names, ", ")
}

func (list spans) only(t *testing.T, operation string) span {
	t.Helper()
	found := slices.DeleteFunc(slices.Clone(list), func(s span) bool { return s["gen_ai.operation.name"] != operation })
	if len(found) != 1 {
		t.Fatalf("%d spans are %s: %v", len(found), operation, list)
	}
	return found[0]
}

func (s span) has(t *testing.T, want object) {
	t.Helper()
	for key, value := range want {
		tb.Equal[any](t, s["name"]+": "+key, s[key], value)
	}
}
