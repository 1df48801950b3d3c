package berth

import "slices"

// CLI names a coding-agent program. A server may have more than those below: see [ServerInfo.CLIDetails].
type CLI string

// The CLIs that every server has.
const (
	Codex    CLI = "codex"
	Gemini   CLI = "gemini"
	Claude   CLI = "claude"
	OpenCode CLI = "opencode"
)

// CLIInfo describes one of a server's CLIs.
type CLIInfo struct {
	Name      CLI      `json:"name"`
	Title     string   `json:"title" doc:"For people."`
	API       string   `json:"api" enum:"openai,anthropic,google" doc:"That of the providers which fit it."`
	Package   string   `json:"package,omitempty" doc:"On npm. With none, it is a program of the snapshot's."`
	Version   string   `json:"version,omitempty"`
	Installed bool     `json:"installed" doc:"On the node that answers. If not, its first turn there installs it."`
	Lacks     []string `json:"lacks" doc:"The features that it does not have, of approvals, compaction, effort, images, resume, steering and tools."`
}

// Has reports whether the CLI has a feature, such as "approvals".
func (c CLIInfo) Has(feature string) bool { return !slices.Contains(c.Lacks, feature) }
