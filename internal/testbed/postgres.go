package testbed

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"syscall"
	"testing"
)

// A Postgres is a PostgreSQL server of the test's own, on loopback.
type Postgres struct {
	Address  string
	bin, dir string
	cmd      *exec.Cmd
}

// postgresBin skips the test where there is no server, but never in CI.
func postgresBin(t testing.TB) string {
	NotQuick(t, "it needs PostgreSQL")
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // Debian keeps it out of PATH.
	if path, err := exec.LookPath("initdb"); err == nil {
		found = append([]string{path}, found...)
	}
	if len(found) == 0 && os.Getenv("CI") == "" {
		t.Skip("PostgreSQL is not in PATH; on Debian, make test gets it")
	} else if len(found) == 0 {
		t.Fatal("PostgreSQL is not in PATH; on Debian, make test gets it")
	}
	return filepath.Dir(found[len(found)-1])
}

// NewPostgres starts a server that ends with the package's last test.
func NewPostgres(t testing.TB) *Postgres {
	p := &Postgres{bin: postgresBin(t), dir: Must(SharedDir())(t)}
	if os.Geteuid() == 0 {
		Check(t, os.Chown(p.dir, int(Nobody.Uid), int(Nobody.Gid)))
	}
	if out, err := p.command("initdb", "--no-sync", "--auth=trust", "--username=berth", "--encoding=UTF8", "--locale=C", "data").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	p.Address = fmt.Sprint("127.0.0.1:", FreePorts(t, 1)[0])
	AtExit(func() error { p.Crash(); return nil })
	p.Start(t)
	return p
}

var sharedPostgres sharedServer[Postgres]

// SharedPostgres returns the server for tests that do not stop it.
func SharedPostgres(t testing.TB) *Postgres { return sharedPostgres.get(t, NewPostgres) }

func (p *Postgres) command(name string, args ...string) *exec.Cmd {
	host, port, _ := net.SplitHostPort(p.Address)
	cmd := exec.Command(filepath.Join(p.bin, name), args...)
	cmd.Dir, cmd.Env = p.dir, []string{"PGHOST=" + host, "PGPORT=" + cmp.Or(port, "5432"), "PGUSER=berth"}
	if os.Geteuid() == 0 { // as which it refuses to run
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: Nobody}
	}
	return cmd
}

// Start starts the server, and waits until it takes connections.
func (p *Postgres) Start(t testing.TB) {
	p.cmd = p.command("postgres", "-D", "data", "-h", "127.0.0.1", "-k", "", "-N", "300")
	Check(t, p.cmd.Start())
	Eventually(t, "PostgreSQL is ready", func() bool { return p.command("pg_isready").Run() == nil })
}

// Crash stops the server with no time to save anything.
func (p *Postgres) Crash() {
	if p.cmd.Process == nil {
		return
	}
	_ = p.cmd.Process.Signal(syscall.SIGQUIT)
	_ = p.cmd.Wait()
}

// NewDatabase returns the URL of an empty database.
func (p *Postgres) NewDatabase(t testing.TB) string { return p.create(t, "template1") }

// CopyDatabase returns the URL of a copy of one that is not in use.
func (p *Postgres) CopyDatabase(t testing.TB, original string) string {
	return p.create(t, path.Base(Must(url.Parse(original))(t).Path))
}

func (p *Postgres) create(t testing.TB, template string) string {
	name := "db" + Marker()
	if out, err := p.command("createdb", "--template", template, name).CombinedOutput(); err != nil {
		t.Fatalf("createdb: %v\n%s", err, out)
	}
	return fmt.Sprintf("postgres://berth@%s/%s?sslmode=disable", p.Address, name)
}
