package du_test

import (
	"bufio"
	"os"
	"os/exec"
	"testing"

	"github.com/berth/berth/internal/storage/fs/du"
	tb "github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { tb.Main(m) }

const mebibyte = 1 << 20

func TestTree(t *testing.T) {
	dir := tb.TempDir(t)
	cmd := exec.Command("sh", "-ec", `
		head -c 1M /dev/urandom > file; ln file again
		truncate -s 1G sparse; mkfifo fifo; ln -s /usr link; touch $(seq 256)
		mkdir closed; head -c 1M /dev/urandom > closed/hidden; chmod 0 closed`)
	cmd.Dir = dir
	tb.Check(t, cmd.Run())
	var tally du.Tally
	tb.Check(t, tally.AddTree(dir))
	tb.Equal(t, "mebibytes", tally.Bytes/mebibyte, 3)
	tb.Equal(t, "the closed directory's mode", tb.Must(os.Stat(dir+"/closed"))(t).Mode().Perm(), 0)
	if os.Geteuid() == 0 { // No directory is closed to root.
		tb.RerunAsNobody(t, "^Test(Tree|Deleted)$")
	}
}

func TestDeleted(t *testing.T) {
	cmd := exec.Command("sh", "-ec", `(head -c 1M /dev/urandom > file; exec 3< file 4< file; rm file; echo; cat); true`)
	cmd.Dir = tb.TempDir(t)
	if exec.Command("sh", "-c", `test "$(stat -fc %T "$0")" = tmpfs`, cmd.Dir).Run() == nil {
		t.Skip("the temporary directory is in memory")
	}
	stdin, stdout := tb.Must(cmd.StdinPipe())(t), tb.Must(cmd.StdoutPipe())(t)
	tb.Check(t, cmd.Start())
	tb.Must(bufio.NewReader(stdout).ReadString('\n'))(t)
	var tally du.Tally
	tally.AddDeleted(cmd.Process.Pid)
	tb.Equal(t, "mebibytes", tally.Bytes/mebibyte, 1)
	tb.Check(t, stdin.Close())
	tb.Check(t, cmd.Wait())
}
