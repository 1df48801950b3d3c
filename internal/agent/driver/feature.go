package driver

import "slices"

// A Feature is something that not every CLI can do. Its value is its name in the API.
type Feature string

// The features.
const (
	Approvals  Feature = "approvals"  // It honours [Options.Guarded] and [Options.NoShell].
	Compaction Feature = "compaction" // It takes [Prompt.Compact].
	Effort     Feature = "effort"     // It takes [Prompt.Effort].
	Images     Feature = "images"     // It takes [Prompt.Images].
	Resume     Feature = "resume"     // It takes [Options.Session].
	Steering   Feature = "steering"   // It takes [Prompt.Steers].
	Tools      Feature = "tools"      // It takes [Options.MCP], on which all of berth's own tools depend.
)

// Features lists them all.
var Features = []Feature{Approvals, Compaction, Effort, Images, Resume, Steering, Tools}

// Has reports whether the CLI has a feature.
func (i Info) Has(f Feature) bool { return !slices.Contains(i.Lacks, f) }
