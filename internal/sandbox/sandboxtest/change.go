package sandboxtest

import (
	"archive/tar"
	"errors"
	"io"
	"testing"
	"testing/fstest"

	"github.com/berth/berth/internal/sandbox"
	tb "github.com/berth/berth/internal/testbed"
)

func checkChanges(t *testing.T, s subject) {
	writeTar := func(out io.Writer) error {
		w := tar.NewWriter(out)
		return errors.Join(w.AddFS(fstest.MapFS{"dir/old": {Data: []byte("new\n"), Mode: 0o644}, "dir/link": {Data: []byte("file\n")}, "more/f": {Data: []byte("f\n")}}), w.Close())
	}
	s.shell(t, "mkdir dir; echo old > dir/old; echo kept > kept; ln -s ../kept dir/link")
	const tree = `find / -maxdepth 1 -name '*staging*'; find . -type l -o -type d -empty; grep -r . | sort`
	unconfirmed := errors.New("it cannot be saved")
	for _, change := range []func(confirm func() error) error{
		func(confirm func() error) error { return s.Unpack(t.Context(), ".", writeTar, confirm) },
		func(confirm func() error) error { return s.Rename(t.Context(), "more", "a/b/c", false, confirm) },
		func(confirm func() error) error { return s.Rename(t.Context(), "dir/old", "dir/link", true, confirm) },
		func(confirm func() error) error { return s.Delete(t.Context(), "a/b", true, confirm) },
	} {
		before := s.shell(t, tree)
		wantError(t, "a change that is not confirmed", change(func() error { return unconfirmed }), unconfirmed)
		tb.Eventually(t, "it is undone", func() bool { return s.shell(t, tree) == before })
		tb.Check(t, change(nil))
	}
	tb.Eventually(t, "only the changes are left", func() bool { return s.shell(t, tree) == "./a\ndir/link:new\nkept:kept" })
	tb.Equal(t, "a listing", tb.Must(s.List(t.Context(), "dir"))(t), []sandbox.Entry{{Name: "link", Mode: 0o644, Size: 4}})
}
