package pack

import (
	"bytes"
	"errors"
	"io"

	"github.com/berth/berth/internal/storage/db"
)

var Encode = encode

// Decode returns all the blobs of a pack.
func Decode(stored []byte) (blobs []db.Blob, err error) {
	r := io.NewSectionReader(bytes.NewReader(stored), 0, int64(len(stored)))
	places, err := readTable("", r)
	for _, p := range places {
		plain, readErr := p.frame.read(r)
		data, cutErr := p.cut(plain)
		blobs, err = append(blobs, db.Blob{Hash: p.hash, Data: data}), errors.Join(err, readErr, cutErr)
	}
	return blobs, err
}
