package sandboxtest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/storage/fs/layer"
	tb "github.com/berth/berth/internal/testbed"
)

func checkFiles(t *testing.T, s subject) {
	for name, content := range map[string][]byte{"a/b/日本 語.bin": randomBytes(3 << 20), "empty": {}} {
		tb.Check(t, s.WriteFile(t.Context(), name, bytes.NewReader(content), 0))
		got := tb.Must(s.ReadFile(t.Context(), "/workspace/"+name, 4<<20))(t)
		tb.Equal(t, name+" reads back", bytes.Equal(got, content), true)
	}
	tb.Check(t, s.WriteFile(t.Context(), "run", strings.NewReader("echo one"), 0o755))
	tb.Check(t, s.WriteFile(t.Context(), "run", strings.NewReader("echo two"), 0))
	tb.Equal(t, "a program keeps its mode", s.shell(t, "./run; find empty -printf %m"), "two\n644")

	s.shell(t, "truncate -s 100G huge")
	tb.Must(s.Open(t.Context(), "huge"))(t).Close()
	tb.Equal(t, "after an abandoned read", s.shell(t, "echo fine"), "fine")
}

func checkFileErrors(t *testing.T, s subject) {
	s.shell(t, "mkdir dir; mkfifo fifo; echo old > file")
	for name, want := range map[string]error{"missing": fs.ErrNotExist, "dir": syscall.EISDIR, "file": syscall.EFBIG} {
		_, err := s.ReadFile(t.Context(), name, 2)
		wantError(t, "read "+name, err, want)
	}
	for _, name := range []string{"fifo", "/dev/zero"} {
		if _, err := s.ReadFile(t.Context(), name, 10); err == nil {
			t.Errorf("read %s: no error", name)
		}
	}
	wantError(t, "write dir", s.WriteFile(t.Context(), "dir", bytes.NewReader(randomBytes(2<<20)), 0), syscall.EISDIR)

	broken := errors.New("the upload broke")
	err := s.WriteFile(t.Context(), "file", io.MultiReader(strings.NewReader("new"), iotest.ErrReader(broken)), 0)
	wantError(t, "a broken write", err, broken)
	tb.Equal(t, "what it leaves", s.shell(t, "cat file; ls -A"), "old\ndir\nfifo\nfile")
}

func checkLinksResolveInside(t *testing.T, s subject) {
	host := t.TempDir()
	secret := filepath.Join(host, "secret")
	tb.Check(t, os.WriteFile(secret, []byte("host"), 0o644))
	s.shell(t, "ln -s "+secret+" link")
	for _, name := range []string{"link", "../../../.." + secret} {
		_, err := s.ReadFile(t.Context(), name, 10)
		wantError(t, "read "+name, err, fs.ErrNotExist)
	}
	tb.Check(t, s.WriteFile(t.Context(), "../../../.."+secret, strings.NewReader("one"), 0))
	tb.Check(t, s.WriteFile(t.Context(), "link", strings.NewReader("two"), 0))
	tb.Equal(t, "the sandbox's file", s.shell(t, "cat "+secret), "two")
	tb.Equal(t, "the host's file", string(tb.Must(os.ReadFile(secret))(t)), "host")
}

// A checkpoint reads the upper directory of a live sandbox.
func checkWritesReachUpper(t *testing.T, s subject) {
	_, next := startLines(t.Context(), t, s, `exec 3>open; echo open >&3; echo tmp > /tmp/file; rm /etc/hosts
		echo > tool; chmod 750 tool; touch -d @86400 tool; ln tool hard; ln -s tool soft; mkfifo fifo; echo done; cat`)
	tb.Equal(t, "the script", next(), "done")
	defer s.Freeze(t.Context())()
	upper := tb.Must(os.OpenRoot(filepath.Join(sandbox.Upper(s.spec.Dir), layer.Root)))(t)
	defer upper.Close()
	stat := func(name string) fs.FileInfo { return tb.Must(upper.Lstat(name))(t) }

	tb.Equal(t, "a file that is still open", string(tb.Must(upper.ReadFile("workspace/open"))(t)), "open\n")
	tb.Equal(t, "a file in /tmp", string(tb.Must(upper.ReadFile("tmp/file"))(t)), "tmp\n")
	tb.Equal(t, "a whiteout", stat("etc/hosts").Mode().Type(), fs.ModeDevice|fs.ModeCharDevice)
	tool := stat("workspace/tool")
	tb.Equal(t, "mode and time", fmt.Sprint(tool.Mode(), tool.ModTime().Unix()), "-rwxr-x--- 86400")
	tb.Equal(t, "a hard link", os.SameFile(tool, stat("workspace/hard")), true)
	tb.Equal(t, "a symbolic link", tb.Must(upper.Readlink("workspace/soft"))(t), "tool")
	if s.kernel == GVisor { // gVisor keeps FIFOs in its own memory.
		_, err := upper.Lstat("workspace/fifo")
		wantError(t, "a FIFO", err, fs.ErrNotExist)
	} else {
		tb.Equal(t, "a FIFO", stat("workspace/fifo").Mode().Type(), fs.ModeNamedPipe)
	}
}
