package pack

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/berth/berth/internal/storage/db"
)

// This file is the stored format. Numbers are four bytes, little-endian.
//
//	pack  = magic, the length of table, table, zstd frames
//	table = for each frame: its stored length, its count of blobs; for each of those: SHA-256, length
//
// A frame holds neighbouring blobs, so small files compress well, and are read without the rest.

const (
	magic      = "berthpk1"
	headerSize = len(magic) + 4
	frameSize  = 128 << 10 // A frame ends with the blob that reaches this.
	maxDecoded = 1 << 30
)

// errDamaged is the error for a pack that is missing, or is not what was written.
var errDamaged = errors.New("the pack is damaged")

var (
	order = binary.LittleEndian
	// The options are valid, so the errors are ignored. No CRC is needed, since blobs have hashes.
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(2*frameSize))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxDecoded))
		return d
	})
)

func encode(blobs []db.Blob) []byte {
	var table, frames, plain []byte
	for len(blobs) > 0 {
		n, start := 0, len(frames)
		for plain = plain[:0]; n < len(blobs) && len(plain) < frameSize; n++ {
			plain = append(plain, blobs[n].Data...)
		}
		frames = encoder().EncodeAll(plain, frames)
		table = order.AppendUint32(order.AppendUint32(table, uint32(len(frames)-start)), uint32(n))
		for _, b := range blobs[:n] {
			table = order.AppendUint32(append(table, b.Hash[:]...), uint32(len(b.Data)))
		}
		blobs = blobs[n:]
	}
	return slices.Concat(order.AppendUint32([]byte(magic), uint32(len(table))), table, frames)
}

// A frame is a range of a pack.
type frame struct {
	pack           string
	offset, length int64
}

// A place is where a blob is, once its frame is decompressed.
type place struct {
	hash       db.Hash
	frame      *frame
	start, end int64
}

func readTable(id string, r *io.SectionReader) (places []place, _ error) {
	header, err := readRange(r, 0, int64(headerSize))
	if err != nil {
		return nil, err
	}
	if string(header[:len(magic)]) != magic {
		return nil, errDamaged
	}
	table, err := readRange(r, int64(headerSize), int64(order.Uint32(header[len(magic):])))
	const rowSize = sha256.Size + 4
	for offset := int64(headerSize + len(table)); len(table) >= 8; {
		f, count := &frame{id, offset, int64(order.Uint32(table))}, order.Uint32(table[4:])
		table, offset = table[8:], offset+f.length
		for start := int64(0); count > 0 && len(table) >= rowSize; count-- {
			end := start + int64(order.Uint32(table[sha256.Size:]))
			places = append(places, place{db.Hash(table), f, start, end})
			table, start = table[rowSize:], end
		}
	}
	return places, err
}

func readRange(r *io.SectionReader, offset, length int64) ([]byte, error) {
	if offset+length > r.Size() {
		return nil, errDamaged
	}
	b := make([]byte, length)
	_, err := r.ReadAt(b, offset)
	return b, err
}

func (f *frame) read(r *io.SectionReader) ([]byte, error) {
	stored, err := readRange(r, f.offset, f.length)
	if err != nil {
		return nil, err
	}
	plain, err := decoder().DecodeAll(stored, nil)
	if err != nil {
		return nil, errDamaged
	}
	return plain, nil
}

// cut returns the blob from its decompressed frame, but never one that differs from its hash.
func (p place) cut(plain []byte) ([]byte, error) {
	if p.end > int64(len(plain)) || sha256.Sum256(plain[p.start:p.end]) != p.hash {
		return nil, errDamaged
	}
	return plain[p.start:p.end:p.end], nil
}
