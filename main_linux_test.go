package berth_test

import (
	"bufio"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m, startServer) }

// startServer gives the examples a real server.
func startServer() error {
	binary, err1 := testbed.BuildBinary()
	dir, err2 := testbed.SharedDir()
	if err := errors.Join(err1, err2, os.Setenv("BERTH_TOKEN", "example")); err != nil {
		return err
	}
	cmd := exec.Command(binary, "serve", "--scripted", "--listen", "127.0.0.1:0", "--data-dir", dir)
	cmd.Env, cmd.Stderr = testbed.Environ("BERTH_TOKEN=example"), os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		return err
	}
	testbed.AtExit(func() error {
		http.DefaultClient.CloseIdleConnections()
		return errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait())
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	return errors.Join(err, os.Setenv("BERTH_URL", strings.TrimPrefix(line, "berth is listening on ")))
}
