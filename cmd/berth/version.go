package main

import (
	"fmt"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// release is also the version of the Debian package, the SDK and the chart.
const release = "0.1.0"

// commit is set with the linker's -X flag by builds that the go command does not stamp.
var commit string

// version is the release, with the commit after a "+" if that is known and is not the release's tag.
func version() string {
	build := commit
	if info, ok := debug.ReadBuildInfo(); ok && build == "" {
		build = commitOf(info.Main.Version)
	}
	if build == "" {
		return release
	}
	return release + "+" + build
}

// commitOf returns the commit that a module's pseudo-version names, and "dirty" if files had changed.
func commitOf(moduleVersion string) string {
	var parts []string
	moduleVersion, dirty := strings.CutSuffix(moduleVersion, "+dirty")
	if match := regexp.MustCompile(`\d{14}-([0-9a-f]{12})$`).FindStringSubmatch(moduleVersion); match != nil {
		parts = append(parts, match[1])
	}
	if dirty {
		parts = append(parts, "dirty")
	}
	return strings.Join(parts, ".")
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:         "version",
		Short:       "Print the version",
		Annotations: withoutConfig,
		Args:        cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			fmt.Printf("berth %s (%s, %s/%s)\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
