// Package testbed gives tests the real thing: the berth binary, sandboxes and
// the CLIs. Only the model is scripted.
package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/berth/berth/internal/storage/fs/layer"
)

// binaryVar names a built binary, so that not every package builds its own.
const binaryVar = "BERTH_TEST_BINARY"

// patience bounds every wait. It is reached only when a test fails.
const patience = 90 * time.Second

var (
	shared   string // a directory that lasts for the package's tests
	cleanups []func() error
)

// Main runs a package's tests, and fails them if they leave a goroutine behind.
// It calls setUp first.
func Main(m *testing.M, setUp ...func() error) {
	err := errors.Join(hideCredentials(), open())
	for i := 0; i < len(setUp) && err == nil; i++ {
		err = setUp[i]()
	}
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, "FAIL: set-up:", err)
	}
	if err := cleanUp(); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL: clean-up:", err)
		code = 1
	}
	if err := goleak.Find(); err != nil && code == 0 {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		code = 1
	}
	os.Exit(code)
}

func open() (err error) {
	if shared, err = os.MkdirTemp("", "berth-test"); err != nil {
		return err
	}
	AtExit(func() error { return layer.Remove(shared) })
	return os.Chmod(shared, 0o755)
}

func cleanUp() (err error) {
	for _, cleanup := range slices.Backward(cleanups) {
		err = errors.Join(err, cleanup())
	}
	cleanups = nil
	return err
}

var cleanupMu sync.Mutex

// AtExit has Main call f after the last test.
func AtExit(f func() error) {
	cleanupMu.Lock()
	defer cleanupMu.Unlock()
	cleanups = append(cleanups, f)
}

// SharedDir returns a new directory that lasts until the last test has run.
func SharedDir() (string, error) { return os.MkdirTemp(shared, "") }

// TempDir is t.TempDir for files that a sandbox writes.
func TempDir(t testing.TB) string {
	dir := Must(SharedDir())(t)
	t.Cleanup(func() { Check(t, layer.Remove(dir)) })
	return dir
}

// BuildBinary is [Binary] for use outside a test.
var BuildBinary = sync.OnceValues(func() (string, error) { return program("") })

// BuildGuest returns the program that sandboxes run.
var BuildGuest = sync.OnceValues(func() (string, error) { return program("-guest") })

// program returns berth with a suffix to its name, where any user can run it. It takes the one that make has built, if any.
func program(suffix string) (string, error) {
	built := os.Getenv(binaryVar)
	if built == "" {
		return build("berth"+suffix, "berth"+suffix, "CGO_ENABLED=0")
	}
	path := filepath.Join(shared, "berth"+suffix)
	return path, exec.Command("install", built+suffix, path).Run()
}

var raceBinary = sync.OnceValues(func() (string, error) {
	info, _ := debug.ReadBuildInfo()
	if !slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return BuildBinary()
	}
	return build("berth-race", "berth", "CGO_ENABLED=1", "-race")
})

func build(name, command, env string, flags ...string) (string, error) {
	path := filepath.Join(shared, name)
	cmd := exec.Command("go", slices.Concat([]string{"build", "-o", path}, flags, []string{"github.com/berth/berth/cmd/" + command})...)
	cmd.Env = append(os.Environ(), env)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return path, os.Chmod(path, 0o755)
}

// Binary returns a static berth, like a release.
func Binary(t testing.TB) string { return Must(BuildBinary())(t) }

// Guest is [BuildGuest] in a test.
func Guest(t testing.TB) string { return Must(BuildGuest())(t) }

// RaceBinary returns berth with the race detector, if the tests have it.
func RaceBinary(t testing.TB) string { return Must(raceBinary())(t) }

// CacheDir is where the CLIs are installed, once for all tests.
func CacheDir() string {
	if dir := os.Getenv("BERTH_CACHE_DIR"); dir != "" {
		return dir
	}
	dir, _ := os.UserCacheDir() // The go command needs one too.
	return filepath.Join(dir, "berth")
}

// NotQuick skips a test in a short run, which has tiers 1 and 2.
func NotQuick(t testing.TB, reason string) {
	t.Helper()
	if testing.Testing() && testing.Short() {
		t.Skip(reason)
	}
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must is Check for a call that also returns a value: Must(f())(t).
func Must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return v
	}
}

// Eventually waits for a condition that nothing announces.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Environ returns an environment for berth. Of the test's own variables it has
// only those by which package managers find their registries: never a key.
func Environ(extra ...string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return !slices.Contains([]string{"PATH", "HOME", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "GOPROXY"}, name) &&
			!strings.HasPrefix(name, "NPM_CONFIG_") && !strings.HasSuffix(name, "_PROXY")
	})
	return slices.Concat(env, noCredentials, []string{"BERTH_CACHE_DIR=" + CacheDir()}, extra)
}
