package tools

import (
	"slices"
	"strings"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
)

// A Hider identifies the tool events of browser and client tools, and of some of berth's own, which duplicate other
// events, such as those of their calls. Use one for each turn. The zero value is ready to use.
type Hider struct{ ids []string }

// Hides reports whether an event is such a duplicate.
func (h *Hider) Hides(data event.Data) bool {
	switch d := data.(type) {
	case event.ToolStarted:
		server, name, _ := strings.Cut(d.Name, ".")
		if d.Kind == event.MCP && (server == clientServer || server == driver.BrowserServer && IsBrowser(name) || isHiddenOwn(server, name)) {
			h.ids = append(h.ids, d.ID)
		}
		return slices.Contains(h.ids, d.ID)
	case event.ToolFinished:
		return slices.Contains(h.ids, d.ID)
	}
	return false
}
