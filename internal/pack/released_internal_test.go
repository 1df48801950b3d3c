package pack

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/berth/berth/internal/store"
	tb "github.com/berth/berth/internal/testbed"
)

func TestReleasedPack(t *testing.T) {
	var blobs []store.Blob
	for _, n := range []int{0, 1, 30_000, 2, 20_000} { // in two frames
		data := bytes.Repeat(fmt.Appendln(nil, n), n)
		blobs = append(blobs, store.Blob{Hash: sha256.Sum256(data), Data: data})
	}
	path := tb.InRepository(t, "released/format1.pack")
	if _, err := os.Stat(path); err != nil && tb.Freezing() {
		tb.Check(t, os.WriteFile(path, encode(blobs), 0o644))
	}
	stored := tb.Must(os.ReadFile(path))(t)
	r := io.NewSectionReader(bytes.NewReader(stored), 0, int64(len(stored)))
	var read []store.Blob
	for _, p := range tb.Must(readTable("released", r))(t) {
		read = append(read, store.Blob{Hash: p.hash, Data: tb.Must(p.cut(tb.Must(p.frame.read(r))(t)))(t)})
	}
	tb.Equal(t, "its blobs", fmt.Sprint(read), fmt.Sprint(blobs))
}
