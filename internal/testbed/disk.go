package testbed

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// A Disk is a small filesystem that a test may fill. It is mounted in a namespace of its own, which ends with the test.
type Disk struct {
	// Dir is where it is in that namespace, and Path how the test reaches it from outside.
	Dir, Path string
	// Enter is a command that executes its arguments in the namespace.
	Enter []string
}

// NewDisk mounts a tmpfs with the given options, which must set its size.
func NewDisk(t testing.TB, options string) Disk {
	return newDisk(t, `mount -t tmpfs -o "$1" none "$0"`, options)
}

// NewExt4 mounts an ext4 of a size such as "400M", which keeps a quarter for root. It skips the test if it cannot.
func NewExt4(t testing.TB, size string) Disk {
	if _, err := exec.LookPath("mkfs.ext4"); err != nil || unix.Access("/dev/loop-control", unix.W_OK) != nil {
		t.Skip("ext4 needs mkfs.ext4, and root's right to make a loop device")
	}
	return newDisk(t, `truncate -s "$1" "$0.img"; mkfs.ext4 -q -m 25 -b 4096 "$0.img"; mount -o loop "$0.img" "$0"`, size)
}

// newDisk has a script mount the disk at $0.
func newDisk(t testing.TB, script, argument string) Disk {
	dir := filepath.Join(TempDir(t), "disk")
	Check(t, os.Chmod(filepath.Dir(dir), 0o755))
	flags, enter := []string{"--mount"}, []string{"nsenter", "--mount"}
	if os.Geteuid() != 0 {
		flags, enter = append(flags, "--user", "--map-root-user"), append(enter, "--user", "--preserve-credentials")
	}
	holder := exec.Command("unshare", append(flags, "sh", "-ec", `mkdir "$0"; `+script+"; echo; exec cat", dir, argument)...) //nolint:noctx // Its input ends it.
	input, output := Must(holder.StdinPipe())(t), Must(holder.StdoutPipe())(t)
	holder.Stderr = os.Stderr
	Check(t, holder.Start())
	t.Cleanup(func() { Check(t, errors.Join(input.Close(), holder.Wait())) })
	Must(bufio.NewReader(output).ReadString('\n'))(t)
	pid := holder.Process.Pid
	return Disk{Dir: dir, Path: fmt.Sprint("/proc/", pid, "/root", dir), Enter: append(enter, fmt.Sprint("--target=", pid))}
}

// Free returns how many bytes are.
func (d Disk) Free(t testing.TB) int64 {
	var fs syscall.Statfs_t
	Check(t, syscall.Statfs(d.Path, &fs))
	return int64(fs.Bavail) * fs.Bsize
}

// Fill takes every byte that is free, as another program might. It returns the file that has them.
func (d Disk) Fill(t testing.TB) string {
	f := Must(os.OpenFile(filepath.Join(d.Path, "filler"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))(t)
	defer f.Close()
	for block := []byte(strings.Repeat("x", 1<<20)); ; {
		if _, err := f.Write(block); errors.Is(err, syscall.ENOSPC) {
			return f.Name()
		} else if err != nil {
			t.Fatal(err)
		}
	}
}
