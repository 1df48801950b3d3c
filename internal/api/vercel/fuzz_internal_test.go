package vercel

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"net/http/httptest"
	"path"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/guest/wire"
	"github.com/berth/berth/internal/sandbox/guest/wire/wiretest"
	"github.com/berth/berth/internal/sandbox/standalone"
	tb "github.com/berth/berth/internal/testbed"
)

// FuzzBody gives a body to each route's translation. A sandbox must be made with what was asked for, and be shown
// with the policy that it has, but with no header's value.
func FuzzBody(f *testing.F) {
	for _, seed := range []string{
		`{"projectId":"p","runtime":"node24","timeout":1500.5,"networkPolicy":{"mode":"custom","allowedDomains":["a.example","*.example.com:80"]}}`,
		`{"source":{"type":"git","url":"https://example.com/a","depth":1},"networkPolicy":{"mode":"deny-all"}}`,
		`{"source":{"type":"snapshot","snapshotId":"s"},"networkPolicy":{"mode":"allow-all","deniedCIDRs":["10.0.0.0/8"]},"ports":[]}`,
		`{"networkPolicy":{"mode":"custom","allowedDomains":["*"],"injectionRules":[{"domain":"a.example","headers":{"a":"b"}}]}}`,
		`{"networkPolicy":{"allow":{"a.example":[{"match":{"path":{"regex":"a"},"headers":[{"key":{"exact":"a"}}]},"transform":[{"headers":{"a":"b"}}]},{"response":{"statusCode":403}}]}}}`,
		`{"name":"a","persistent":false,"tags":{"a":"b"},"env":{"A":""},"resources":{"vcpus":2},"networkPolicy":{"allow":["*"],"subnets":{"allow":["::/0"]}}}`,
		`{"snapshotExpiration":0,"keepLastSnapshots":{"count":2,"expiration":5,"deleteEvicted":false},"networkId":null,"mounts":{}}`,
		`{"command":"cat","args":["a"],"cwd":"b","env":{"A":"b"},"wait":true,"logs":true,"attachStdin":true,"timeout":10}`,
		`{"data":"YQ==","offset":1,"close":true}`,
		`{"type":"start","command":"sh","args":[],"env":["A=b=c"],"cwd":"/","cols":80,"rows":24}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		r := httptest.NewRequest("POST", "/", nil)
		reads := func(v any) bool {
			return !refused(t, readBody(httptest.NewRecorder(), httptest.NewRequest("POST", "/", bytes.NewReader(body)), v))
		}
		reads(new(standalone.InputWrite))
		if q := new(runRequest); reads(q) {
			if p, err := q.params(r); !refused(t, err) && (p.Args[0] != q.Command || !path.IsAbs(p.Dir) || (p.Timeout > 0) != (q.Timeout != 0)) {
				t.Errorf("it is taken for %+v", p)
			}
		}
		if q := new(start); reads(q) {
			if cmd, err := q.command(); !refused(t, err) && (cmd.Terminal.Cols == 0 || !path.IsAbs(cmd.Dir)) {
				t.Errorf("it is taken for %+v", cmd)
			}
		}
		if q := new(createRequest); reads(q) {
			checkCreate(t, *q)
		}
	})
}

func checkCreate(t *testing.T, q createRequest) {
	p, err := q.params(true)
	if refused(t, err) || refused(t, p.Network.Policy.Check()) {
		return
	}
	if q.Timeout != nil && p.Timeout < time.Millisecond || (q.Source == nil) != (p.SnapshotID+p.Source.URL == "") ||
		(q.NetworkPolicy == nil) != (p.Network.Policy == nil) || (q.Resources == nil) != (p.Resources.CPUs <= 0) {
		t.Errorf("it is taken for %+v", p)
	}
	shown := wirePolicy(p.Network)
	if again, err := shown.translate(); p.Network.Policy != nil && !slices.Equal(again.Policy, p.Network.Policy) {
		t.Errorf("the policy %q came back as %q, %v", p.Network.Policy, again.Policy, err)
	}
	if slices.ContainsFunc(shown.InjectionRules, func(r injection) bool { return r.Headers != nil }) {
		t.Errorf("a header's value is shown: %+v", shown)
	}
}

func refused(t *testing.T, err error) bool {
	t.Helper()
	if err != nil && api.Explain(httptest.NewRequest("POST", "/", nil), err).Kind == fault.Failed {
		t.Fatalf("the refusal blames the server: %v", err)
	}
	return err != nil
}

// FuzzArchive posts a tar to fs/write, less the last bytes of its gzip.
func FuzzArchive(f *testing.F) {
	for _, entries := range [][]tar.Header{
		{{Name: "a/", Typeflag: tar.TypeDir}, {Name: "a/b", Size: 2, Mode: 0o4755}},
		{{Name: "../日本", Size: 2, Format: tar.FormatPAX}},
		{{Name: "/" + string(bytes.Repeat([]byte("long"), 30)), Size: 2, Format: tar.FormatGNU}},
		{{Name: "a", Typeflag: tar.TypeSymlink, Linkname: "/"}},
	} {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		for _, h := range entries {
			tb.Check(f, w.WriteHeader(&h))
			tb.Must(w.Write([]byte("hi")[:h.Size]))(f)
		}
		f.Add(archive.Bytes(), uint8(0))
		f.Add(archive.Bytes(), uint8(14))
	}
	zip := tb.Must(gzip.NewWriterLevel(nil, gzip.NoCompression))(f)
	f.Fuzz(func(t *testing.T, archive []byte, cut uint8) {
		var body bytes.Buffer
		zip.Reset(&body)
		archive = withChecksums(archive)
		tb.Must(zip.Write(archive))(t)
		tb.Check(t, zip.Close())
		body.Truncate(max(0, body.Len()-int(cut)))

		want, size := filesOf(archive)
		if size > 1<<20 {
			t.Skip("A sparse file is within the limit, and slow.")
		}
		var written atomic.Int64
		box := tb.Start(t, wiretest.Serve(func(op wiretest.Op) {
			if content, whole := op.Content(); whole && op.Op == wire.Write {
				if i := int(written.Add(1)) - 1; i >= len(want) || !bytes.Equal(content, want[i]) || op.Mode&^fs.ModePerm != 0 {
					t.Errorf("%q is written as %q, with the mode %v", op.Path, content, op.Mode)
				}
			}
			op.Reply(wire.Reply{})
		}), sandbox.Spec{})
		err := eachEntry(httptest.NewRecorder(), httptest.NewRequest("POST", "/", &body), func(name string, content io.Reader, mode fs.FileMode) error {
			if mode.IsDir() {
				return nil
			}
			return box.WriteFile(t.Context(), name, content, mode)
		})
		if !refused(t, err) {
			tb.Equal(t, "files written", int(written.Load()), len(want))
		}
	})
}

// withChecksums mends the blocks that look like headers, or a mutation of one would only be refused.
func withChecksums(archive []byte) []byte {
	archive = slices.Clone(archive)
	for block := range slices.Chunk(archive, 512) {
		if len(block) == 512 && string(block[257:262]) == "ustar" {
			copy(block[148:], "        ")
			sum := 0
			for _, b := range block {
				sum += int(b)
			}
			copy(block[148:], fmt.Sprintf("%06o\x00", sum))
		}
	}
	return archive
}

// filesOf returns the whole files with which an archive begins, and their size.
func filesOf(archive []byte) (files [][]byte, size int64) {
	for r := tar.NewReader(bytes.NewReader(archive)); ; {
		h, err := r.Next()
		if err != nil {
			return files, size
		}
		if h.Typeflag == tar.TypeReg {
			content, err := io.ReadAll(io.LimitReader(r, 2<<20))
			if size += int64(len(content)); err != nil {
				return files, size
			}
			files = append(files, content)
		}
	}
}
