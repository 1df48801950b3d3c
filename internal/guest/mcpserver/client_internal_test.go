package mcpserver

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestListedSchemas(t *testing.T) {
	for properties, want := range map[string]string{
		`{"any": true, "none": false}`:                                `{"any":{},"none":{"not":{}}}`,
		`{"a": {"properties": {"b": {"x-mcp-header": "not valid"}}}}`: `{"a":{"properties":{"b":{}}}}`,
		`{"x-mcp-header": {"const": true}}`:                           `{"x-mcp-header":{"const":true}}`,
	} {
		path := t.TempDir() + "/tools.json"
		if err := os.WriteFile(path, []byte(`[{"name": "a", "input_schema": {"type": "object", "properties": `+properties+`}}]`), 0o600); err != nil {
			t.Fatal(err)
		}
		got, _ := json.Marshal(list(t, path)[0].InputSchema)
		if want = `{"properties":` + want + `,"type":"object"}`; string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOrderIsKept(t *testing.T) {
	const schema = `{"type":"object","properties":{"reason":{},"answer":{}}}`
	if got := listable([]byte(schema)); string(got) != schema {
		t.Errorf("got %s", got)
	}
}

// list returns what a client is told of the tools in a file.
func list(t *testing.T, path string) []*mcp.Tool {
	self := &mcp.Implementation{Name: "test", Version: "1"}
	server := mcp.NewServer(self, nil)
	near, far := mcp.NewInMemoryTransports()
	if err := addClientTools(server, path); err != nil {
		t.Fatal(err)
	}
	if _, err := server.Connect(t.Context(), far, nil); err != nil {
		t.Fatal(err)
	}
	client, err := mcp.NewClient(self, nil).Connect(t.Context(), near, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	listed, err := client.ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return listed.Tools
}
