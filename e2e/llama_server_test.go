package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	tb "github.com/berth/berth/internal/testbed"
)

// startLlama starts llama.cpp's server on a model of random weights, and returns its URL. It speaks
// OpenAI's and Anthropic's APIs as others have understood them, and ends with the test.
func startLlama(t testing.TB) string {
	dir := t.TempDir()
	tb.Check(t, os.WriteFile(filepath.Join(dir, "random.gguf"), randomModel(), 0o600))
	port := fmt.Sprint(tb.FreePorts(t, 1)[0])
	cmd := exec.Command(tb.CondaProgram(t, "llama.cpp", "llama-server"), "--model", "random.gguf", "--host", "127.0.0.1", "--port", port,
		"--ctx-size", "131072", "--parallel", "1", "--threads", "1", "--seed", "1", "--offline", "--no-webui", "--log-file", "log")
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
	tb.Check(t, cmd.Start())
	t.Cleanup(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		if log, _ := os.ReadFile(filepath.Join(dir, "log")); t.Failed() {
			t.Logf("the end of llama.cpp's log:\n%s", log[max(0, len(log)-4000):])
		}
	})
	url := "http://127.0.0.1:" + port
	tb.Eventually(t, "llama.cpp is ready", func() bool {
		resp, err := http.Get(url + "/health")
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
	})
	return url
}
