package codex_test

import (
	"testing"

	"github.com/berth/berth/internal/driver/codex"
	"github.com/berth/berth/internal/driver/drivertest"
	"github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestContract(t *testing.T) {
	drivertest.Run(t, codex.Driver{}, drivertest.Traits{
		ExitCodes: true, OtherModel: "gpt-5.5", SessionsDir: "~/.codex/sessions",
		Distrusts: true,
		Permissive: map[string]string{
			"/workspace/.codex/rules/own.rules":      `prefix_rule(pattern=["touch"], decision="allow")`,
			"/home/agent/.codex/rules/default.rules": `prefix_rule(pattern=["touch"], decision="allow")`,
		},
	})
}
