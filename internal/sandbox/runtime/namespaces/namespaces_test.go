package namespaces_test

import (
	"os"
	"testing"

	"github.com/berth/berth/internal/sandbox/sandboxtest"
	tb "github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { tb.Main(m) }

// Root and an ordinary user mount in different ways, so root tests both.
func TestContract(t *testing.T) {
	sandboxtest.Run(t, tb.Runtime(t), sandboxtest.Linux)
	if os.Geteuid() == 0 {
		t.Run("AsOrdinaryUser", func(t *testing.T) { tb.RerunAsNobody(t, "^TestContract$") })
	}
}
