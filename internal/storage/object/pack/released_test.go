package pack_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"testing"

	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/object/pack"
	tb "github.com/berth/berth/internal/testbed"
)

func TestReleasedPack(t *testing.T) {
	var blobs []db.Blob
	for _, n := range []int{0, 1, 30_000, 2, 20_000} { // in two frames
		data := bytes.Repeat(fmt.Appendln(nil, n), n)
		blobs = append(blobs, db.Blob{Hash: sha256.Sum256(data), Data: data})
	}
	path := tb.InRepository(t, "released/format1.pack")
	if _, err := os.Stat(path); err != nil && tb.Freezing() {
		tb.Check(t, os.WriteFile(path, pack.Encode(blobs), 0o644))
	}
	tb.Equal(t, "its blobs", fmt.Sprint(tb.Must(pack.Decode(tb.Must(os.ReadFile(path))(t)))(t)), fmt.Sprint(blobs))
}
