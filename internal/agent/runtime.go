package agent

import "strings"

// runtimePrefix begins no name that a user can give an agent.
const runtimePrefix = "runtime:"

// OfRuntime returns the name of the unlisted agent of the file that stands for one of the operator's runtimes. So a runtime is built,
// reloaded and shared as an agent is. As with an image, a name that has the tag "latest" is the same as one without.
func OfRuntime(runtime string) string { return runtimePrefix + strings.TrimSuffix(runtime, ":latest") }

// Runtime returns the runtime that an agent stands for, if there is one.
func Runtime(agent string) (runtime string, ok bool) { return strings.CutPrefix(agent, runtimePrefix) }
