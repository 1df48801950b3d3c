package gemini

import (
	"testing"

	"github.com/berth/berth/internal/agent/driver"
)

func TestMCPName(t *testing.T) {
	servers := []driver.MCPServer{{Name: "crm"}, {Name: "crm_eu"}}
	for joined, want := range map[string]string{"crm_find_one": "crm.find_one", "crm_eu_find": "crm_eu.find", "other_a_b": "other.a_b"} {
		if got := mcpName(joined, servers); got != want {
			t.Errorf("%s is %s, want %s", joined, got, want)
		}
	}
}
