package codex

import "testing"

// Approval rules judge a tool by its input, so that must hide nothing.
func TestInputOfAnItem(t *testing.T) {
	for item, want := range map[string]string{
		`{"type":"commandExecution","command":"/bin/bash -lc 'npm test'"}`:                          `{"command":"npm test"}`,
		`{"type":"commandExecution","command":"/workspace/bash -lc 'npm test'"}`:                    `{"command":"/workspace/bash -lc 'npm test'"}`,
		`{"type":"fileChange","changes":[{"path":"/a","kind":{"type":"update","move_path":"/b"}}]}`: `{"changes":[{"diff":"","kind":"update","move_path":"/b","path":"/a"}],"path":"/a"}`,
	} {
		if started, _ := parseItem([]byte(item)).started(); string(started.Input) != want {
			t.Errorf("%s: got %s, want %s", item, started.Input, want)
		}
	}
}
