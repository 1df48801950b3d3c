package rules

import (
	"errors"
	"regexp"
	"strings"

	"github.com/berth/berth/event"
)

var (
	toolPattern = regexp.MustCompile(`^[\w*-]+(\.\S+)?$`)
	// unfitInName matches what Claude Code replaces in a tool's name. Doing the same makes one rule hold on every CLI.
	unfitInName = regexp.MustCompile(`[^\w*-]`)
)

func plainToolName(name string) string {
	server, tool, _ := strings.Cut(name, ".")
	return unfitInName.ReplaceAllString(server, "_") + "." + unfitInName.ReplaceAllString(tool, "_")
}

func (p *Policy) addTool(r event.Rule) error {
	pattern := r.Tool
	if !toolPattern.MatchString(pattern) || strings.HasPrefix(pattern, "mcp__") {
		return errors.New("its tool must be SERVER.TOOL, or SERVER for all of a server's")
	}
	if !strings.Contains(pattern, ".") {
		pattern += ".*"
	}
	p.tools = append(p.tools, nameRule{r, wildcard(plainToolName(pattern))})
	return nil
}

// Tool judges the use of an MCP tool, whose name is SERVER.TOOL.
func (p *Policy) Tool(name string) Verdict {
	return p.recall(matchName(p.tools, plainToolName(name)), Remembered{Tool: name}).or(p.fallback)
}
