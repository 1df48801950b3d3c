package testbed

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// noCredentials ends each cloud's chain before it reaches this machine's settings or a metadata service.
var noCredentials = []string{
	"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	"GOOGLE_APPLICATION_CREDENTIALS=" + os.DevNull,
	"AZURE_TOKEN_CREDENTIALS=EnvironmentCredential",
}

var cloudVariable = regexp.MustCompile(`^(AWS|AZURE|GOOGLE_CLOUD|GCE|IDENTITY|IMDS|MSI)_`)

// hideCredentials keeps the clouds' SDKs, which read this process's variables, from finding real credentials.
func hideCredentials() error {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); cloudVariable.MatchString(name) {
			if err := os.Unsetenv(name); err != nil {
				return err
			}
		}
	}
	for _, entry := range noCredentials {
		name, value, _ := strings.Cut(entry, "=")
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}

// Setenv sets variables, each NAME=value, for a test that is not parallel. It also gives it an empty home.
func Setenv(t testing.TB, env ...string) {
	t.Setenv("HOME", t.TempDir())
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

// TempFile returns the path of a new file with this content.
func TempFile(t testing.TB, content string) string {
	path := t.TempDir() + "/file"
	Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
