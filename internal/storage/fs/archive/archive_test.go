package archive_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/heavy"
	"github.com/berth/berth/internal/storage/fs/archive"
	tb "github.com/berth/berth/internal/testbed"
)

// tarOf makes a tar of entries such as "dir/", "file", "link -> target" and "hard = file". A file's content is its name.
func tarOf(t testing.TB, entries ...string) []byte {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	for _, entry := range entries {
		h := &tar.Header{Name: entry, Typeflag: tar.TypeReg, Mode: 0o4755, Size: int64(len(entry))}
		if name, target, ok := strings.Cut(entry, " -> "); ok {
			h = &tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}
		} else if name, target, ok := strings.Cut(entry, " = "); ok {
			h = &tar.Header{Name: name, Typeflag: tar.TypeLink, Linkname: target}
		} else if strings.HasSuffix(entry, "/") {
			h = &tar.Header{Name: entry, Typeflag: tar.TypeDir}
		}
		tb.Check(t, w.WriteHeader(h))
		tb.Must(io.WriteString(w, entry[:h.Size]))(t)
	}
	tb.Check(t, w.Close())
	return buf.Bytes()
}

func gzipped(t testing.TB, plain []byte) []byte {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	tb.Must(w.Write(plain))(t)
	tb.Check(t, w.Close())
	return buf.Bytes()
}

// zipOf makes a zip whose entries are stored, and all have the content "x".
func zipOf(t testing.TB, headers ...zip.FileHeader) []byte {
	var buf bytes.Buffer
	w := zip.NewWriter(&buf)
	for _, h := range headers {
		h.CRC32, h.CompressedSize64, h.UncompressedSize64 = crc32.ChecksumIEEE([]byte("x")), max(1, h.CompressedSize64), max(1, h.UncompressedSize64)
		tb.Must(io.WriteString(tb.Must(w.CreateRaw(&h))(t), "x"))(t)
	}
	tb.Check(t, w.Close())
	return buf.Bytes()
}

// list returns the entries that a sandbox would be sent.
func list(t *testing.T, file []byte, stripTop bool) (entries []string, _ error) {
	a, err := archive.Open(t.Context(), heavy.NewLimiter(1).Begin(t.Context()), io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))), stripTop)
	if err != nil {
		return nil, err
	}
	var buf bytes.Buffer
	tb.Check(t, a.WriteTar(&buf))
	for r := tar.NewReader(&buf); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return entries, nil
		}
		if tb.Check(t, err); !filepath.IsLocal(h.Name) {
			t.Errorf("the name %q", h.Name)
		}
		entries = append(entries, strings.TrimSpace(fmt.Sprintf("%s %o %s", h.Name, h.Mode, h.Linkname)))
	}
}

func TestWhatIsTaken(t *testing.T) {
	unicodePath := append(binary.LittleEndian.AppendUint32([]byte("up\x0b\x00\x01"), crc32.ChecksumIEEE([]byte("??"))), "日本"...)
	two := tarOf(t, "a", "b")
	for name, c := range map[string]struct {
		file []byte
		want []string
	}{
		"an empty tar":        {tarOf(t), nil},
		"dots and slashes":    {tarOf(t, "./", "./a//b/./c", "./a/b/c = a/b/c"), []string{"a/b/c 755"}},
		"one top directory":   {tarOf(t, "top/", "top/a", "top/b = top/a", "top/d/l -> ../a"), []string{"a 755", "b 644 a", "d/l 777 ../a"}},
		"one top file":        {tarOf(t, "a"), []string{"a 755"}},
		"links to nowhere":    {tarOf(t, "a -> b", "b -> a", "c -> no/such/../../file"), []string{"a 777 b", "b 777 a", "c 777 no/such/../../file"}},
		"BSD tar's padding":   {append(gzipped(t, two), 0, 0, 0), []string{"a 755", "b 755"}},
		"gzip in two members": {slices.Concat(gzipped(t, two[:700]), gzipped(t, two[700:])), []string{"a 755", "b 755"}},
		"a zip from Windows": {
			zipOf(t, zip.FileHeader{Name: `dir\caf` + "\x82"}, zip.FileHeader{Name: `empty\`}, zip.FileHeader{Name: "??", Extra: unicodePath}),
			[]string{"dir/café 644", "empty/ 755", "日本 644"},
		},
		"a zip from macOS": {zipOf(t, zip.FileHeader{Name: "top/a"}, zip.FileHeader{Name: "__MACOSX/top/._a"}), []string{"a 644"}},
	} {
		got, err := list(t, c.file, name != "dots and slashes")
		tb.Equal(t, name, fmt.Sprint(got, err), fmt.Sprint(c.want, nil))
	}
}

func TestWhatIsRefused(t *testing.T) {
	two := tarOf(t, "a", "b")
	var huge, device bytes.Buffer
	tb.Check(t, tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "zeros", Size: 1<<30 + 1}))
	tb.Check(t, tar.NewWriter(&device).WriteHeader(&tar.Header{Name: "null", Typeflag: tar.TypeChar}))
	badSum := gzipped(t, two)
	badSum[len(badSum)-6]++
	var deep []string
	for i := range 140 {
		deep = append(deep, fmt.Sprint(i, strings.Repeat("/a", 1900)))
	}
	for want, file := range map[string][]byte{
		`invalid_archive The name "../a"`:             tarOf(t, "../a"),
		`invalid_archive The name "/etc/a"`:           tarOf(t, "/etc/a"),
		`invalid_archive The name "a/../../b"`:        zipOf(t, zip.FileHeader{Name: `a\..\..\b`}),
		`invalid_archive The name "aaaa`:              tarOf(t, strings.Repeat("a", 256)),
		`invalid_archive The link "abs"`:              tarOf(t, "abs -> /etc"),
		`invalid_archive The link "d/up"`:             tarOf(t, "f", "d/up -> ../.."),
		`invalid_archive The link "chain"`:            tarOf(t, "chain -> d/root/..", "d/root -> .."),
		`invalid_archive The link "moved"`:            tarOf(t, "d/l -> ../f", "moved = d/l"),
		`invalid_archive The link "top/l"`:            tarOf(t, "top/l -> ../top"),
		`invalid_archive The hard link "h"`:           tarOf(t, "h = later", "later"),
		`invalid_archive The entry "l/f" would be`:    tarOf(t, "d/", "l -> d", "l/f"),
		`invalid_archive The entry "d" clashes`:       tarOf(t, "d/f", "d -> ."),
		`invalid_archive The entry "null"`:            device.Bytes(),
		`invalid_archive The entry "locked"`:          zipOf(t, zip.FileHeader{Name: "locked", Flags: 1}),
		`invalid_archive The entry "shared" overlaps`: zipOf(t, zip.FileHeader{Name: "shared", CompressedSize64: 1000}),
		`damaged at "lies"`:                           zipOf(t, zip.FileHeader{Name: "lies", UncompressedSize64: 2}),
		`damaged at "a": unexpected EOF`:              two[:1024],
		`damaged at "b": gzip`:                        badSum,
		`damaged at "b": unexpected EOF`:              badSum[:len(badSum)-8],
		`invalid_archive This is not a whole tar`:     nil,
		`too_large With "zeros"`:                      huge.Bytes(),
		`too_large With "bomb"`:                       zipOf(t, zip.FileHeader{Name: "bomb", UncompressedSize64: 1 << 63}),
		`too_large The archive is over the limit`:     tarOf(t, deep...),
	} {
		_, err := list(t, file, true)
		tb.Contains(t, "the error", fmt.Sprint(fault.Code(err), " ", err), want)
	}
}

func FuzzOpen(f *testing.F) {
	plain := tarOf(f, "top/", "top/a", "top/b = top/a", "top/l -> a")
	f.Add(plain)
	f.Add(gzipped(f, plain))
	f.Add(zipOf(f, zip.FileHeader{Name: "a/b"}))
	f.Fuzz(func(t *testing.T, file []byte) {
		if _, err := list(t, file, true); err != nil && fault.Code(err) == "" {
			t.Errorf("an error that a client is not shown: %v", err)
		}
	})
}
