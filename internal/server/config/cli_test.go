package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/driver/codex"
	"github.com/berth/berth/internal/server/config"
	tb "github.com/berth/berth/internal/testbed"
)

func loadText(t *testing.T, text string) (*config.File, error) {
	path := filepath.Join(t.TempDir(), "berth.toml")
	tb.Check(t, os.WriteFile(path, []byte(text), 0o644))
	return config.Load(path)
}

func TestCLIs(t *testing.T) {
	const mine = "[clis.mine]\napi = 'openai'\ncommand = ['mine']\n"
	tested := codex.Driver{}.Info().Version
	for text, want := range map[string]string{
		mine + "package = '@a/b@1.2.3'":                  "[codex " + tested + " mine 1.2.3]",
		mine + "package = '@a/b'\nversion = '1.2.3'":     "[codex " + tested + " mine 1.2.3]",
		"clis.codex.version = '" + tested + "'":          "[codex " + tested + "]",
		"clis.codex.version = '9.0.0-beta.1'":            "[codex 9.0.0-beta.1 codex is pinned to 9.0.0-beta.1, which is untested: berth is made for " + tested,
		"clis.codex.version = 'latest'":                  `berth.toml: clis.codex: version must be an exact one`,
		"clis.codex.version = '1.0.0 || git+ssh://a'":    `version must be an exact one`,
		"clis.codex.command = ['a']":                     "clis.codex: this CLI is built in",
		"clis.codx.version = '1.0.0'":                    "clis.codx: version alone pins a built-in CLI, and those are codex",
		mine + "package = 'a@1.0.0'\nversion = '2.0.0'":  "clis.mine: version is for a package whose name has none",
		mine + "package = 'a'":                           "clis.mine: package",
		mine + "lacks = ['wings']":                       `clis.mine: lacks: "wings"`,
		mine + "pakage = 'a'":                            `berth.toml:4: there is no key clis.mine.pakage; the nearest is "package"`,
		"[clis.mine]\ncommand = 'mine --acp'":            "berth.toml:2: clis.mine.command: must be a list",
		"[clis.'My CLI']\napi = 'openai'\ncommand=['a']": `clis."My CLI": the name`,
	} {
		var drivers []driver.Driver
		file, err := loadText(t, text)
		if err == nil {
			drivers, err = file.Drivers([]driver.Driver{codex.Driver{}})
		}
		var got []string
		for _, d := range drivers {
			got = append(got, d.Info().Name, d.Info().Version)
			if pinned, ok := d.(config.Pinned); ok {
				got = append(got, pinned.Warning())
			}
		}
		tb.Contains(t, text, fmt.Sprint(got, err), want)
	}
}

func TestCLIsNeedTrust(t *testing.T) {
	file := tb.Must(loadText(t, "clis.codex.version = '1.0.0'\n[clis.mine]\ntitle = 'Mine'\npackage = 'a@1.0.0'"))(t)
	tb.Equal(t, "the settings", fmt.Sprint(file.Guarded(func(string) string { return "" })), `[clis.codex.version = "1.0.0" clis.mine.package = "a@1.0.0"]`)
}
