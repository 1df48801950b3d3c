package claude

import (
	"fmt"

	"github.com/berth/berth/internal/agent/driver"
)

// Claude Code's own figures, in tokens.
const (
	minWindow     = 100_000 // It takes no smaller one for a model that it knows.
	usualWindow   = 200_000 // From here on, its own limits on a reply and for compaction fit.
	maxOutputRoom = 20_000  // the most that it sets aside for a reply
)

// contextVars returns the variables that make Claude Code compact within the model's context, if that is known.
//
// It keeps up to 33,000 tokens of its window free, and so would compact a small one before every call. So the window is
// given as at least minWindow, and the point of compaction as a percentage of that.
func contextVars(opts driver.Options) map[string]string {
	if opts.ContextSize == 0 {
		return nil
	}
	window := max(opts.ContextSize, minWindow)
	vars := map[string]string{
		"CLAUDE_CODE_MAX_CONTEXT_TOKENS":  fmt.Sprint(window), // for a model that it does not know
		"CLAUDE_CODE_AUTO_COMPACT_WINDOW": fmt.Sprint(window), // for one that it does
	}
	if opts.ContextSize < usualWindow {
		output := opts.ContextSize - opts.CompactAt() // Some servers refuse a request whose longest reply would not fit.
		vars["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = fmt.Sprint(min(output, 32_000))
		vars["CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"] = fmt.Sprintf("%.2f", 100*float64(opts.CompactAt())/float64(window-min(output, maxOutputRoom)))
	}
	return vars
}
