package chat

import (
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/fault"
)

// checkFeatures refuses settings, or a message under them, that need what a CLI lacks.
// berth stands in for the features that are not named here, as docs/clis.md says.
func (s *Service) checkFeatures(cli string, settings Settings, m Message) error {
	info := s.clis.Driver(cli).Info()
	for _, need := range []struct {
		feature driver.Feature
		field   string
		used    bool
	}{
		{driver.Approvals, "approvals", settings.Approvals},
		{driver.Approvals, "tools.shell: false", settings.Tools.NoShell},
		{driver.Approvals, "approval_rules", settings.guarded()},
		{driver.Effort, "effort", settings.Effort != "" || m.Effort != ""},
		{driver.Tools, "tools.browser", settings.Tools.Browser != nil},
		{driver.Tools, "tools.client", len(settings.Tools.Client) > 0},
		{driver.Tools, "tools.mcp", len(settings.Tools.MCP) > 0},
		{driver.Tools, "tools.webmcp", settings.Tools.WebMCP},
		{driver.Tools, "tools.questions", settings.Tools.Questions},
	} {
		if need.used && !info.Has(need.feature) {
			return fault.Invalid.New("cli_unsupported", "The CLI %s lacks the feature %q, so it cannot take %s.", cli, need.feature, need.field)
		}
	}
	return nil
}
