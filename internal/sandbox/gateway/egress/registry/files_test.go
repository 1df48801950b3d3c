package registry_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth/berth/internal/sandbox/gateway/egress/registry"
	tb "github.com/berth/berth/internal/testbed"
)

func TestMirrorsInFiles(t *testing.T) {
	home := t.TempDir()
	for name, value := range map[string]string{"HOME": home, "PATH": home, "CARGO_HOME": "", "CONDARC": ""} {
		t.Setenv(name, value)
	}
	for path, content := range map[string]string{
		".cargo/config.toml": `source.crates-io.replace-with = "office"
			source.office.registry = "sparse+https://me:secret@crates.test/index/"
			registries.own = { index = "sparse+https://own.test/", token = "secret" }
			build.rustc-wrapper = "/opt/secret"`,
		".m2/settings.xml": `<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
			<servers><server><id>office</id><username>me</username><password>secret</password></server></servers>
			<mirrors><mirror><id>office</id><mirrorOf>*</mirrorOf><url> https://maven.test/all </url></mirror></mirrors></settings>`,
		".condarc": "channels:\n  - conda-forge\n  - https://own.test/t/secret/team\nchannel_alias: https://me:secret@conda.test\nproxy_servers: {https: secret}\n",
	} {
		tb.Check(t, os.MkdirAll(filepath.Dir(filepath.Join(home, path)), 0o755))
		tb.Check(t, os.WriteFile(filepath.Join(home, path), []byte(content), 0o644))
	}
	s := registry.Discover(t.Context())
	tb.Contains(t, "Cargo's", s.Files["/.cargo/config.toml"], "replace-with = 'office'", "'sparse+https://crates.test/index/'", "'sparse+https://own.test/'")
	tb.Contains(t, "Maven's", s.Files["/home/agent/.m2/settings.xml"], "<mirrorOf>*</mirrorOf>", "<url>https://maven.test/all</url>")
	tb.Contains(t, "conda's", s.Files["/etc/conda/.condarc"], "- conda-forge\n", "https://own.test/team", "channel_alias: https://conda.test")
	tb.Equal(t, "a secret is in the files", strings.Contains(fmt.Sprint(s.Files), "secret"), false)
	tb.Contains(t, "the hosts, with their passwords", fmt.Sprint(s.URLs), "me:secret@crates.test", "me:secret@maven.test", "me:secret@conda.test", "own.test")
}
