package main

import (
	"os"
	"strings"
	"testing"
)

func TestOneVersion(t *testing.T) {
	for path, line := range map[string]string{
		"../../sdk/package.json":        `  "version": "` + release + `",`,
		"../../deploy/chart/Chart.yaml": "version: " + release,
	} {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(string(text), "\n"+line+"\n") {
			t.Errorf("%s lacks the line %q", path, line)
		}
	}
}

func TestCommitOf(t *testing.T) {
	for moduleVersion, want := range map[string]string{
		"(devel)":                            "",
		"v0.1.0":                             "",
		"v0.2.0-rc.1":                        "",
		"v0.1.0+dirty":                       "dirty",
		"v0.0.0-20260102030405-0123456789ab": "0123456789ab",
		"v0.1.1-0.20260102030405-0123456789ab+dirty": "0123456789ab.dirty",
	} {
		if got := commitOf(moduleVersion); got != want {
			t.Errorf("commitOf(%q) = %q, want %q", moduleVersion, got, want)
		}
	}
}
