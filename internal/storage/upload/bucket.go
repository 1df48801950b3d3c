package upload

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/berth/berth/internal/storage/object/bucket"
)

// OpenBucket returns the store that a cluster's nodes share, without the files that have expired.
func OpenBucket(ctx context.Context, b *bucket.Bucket) (Store, error) { return open(ctx, objects{b}) }

const keyPrefix = "uploads/"

// objects keeps files at uploads/TENANT_SUFFIX/ID, so that one tenant's files can be listed alone.
type objects struct{ *bucket.Bucket }

func key(id string) string { return keyPrefix + id[max(0, strings.LastIndex(id, "_")):] + "/" + id }

func (o objects) put(ctx context.Context, id string, content io.Reader) (int64, error) {
	data, err := io.ReadAll(content)
	if err != nil {
		return 0, err
	}
	return int64(len(data)), o.Put(ctx, key(id), data)
}

func (o objects) get(ctx context.Context, id string) (io.ReadSeekCloser, error) {
	if id == "" || len(id) > 100 || strings.Trim(id, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" { // The id comes from a client.
		return nil, fs.ErrNotExist
	}
	data, err := o.Get(ctx, key(id))
	if errors.Is(err, bucket.ErrNotFound) {
		return nil, fs.ErrNotExist
	} else if err != nil {
		return nil, err
	}
	return inMemory{bytes.NewReader(data)}, nil
}

type inMemory struct{ *bytes.Reader }

func (inMemory) Close() error { return nil }

func (o objects) remove(ctx context.Context, id string) error { return o.Delete(ctx, key(id)) }

func (o objects) list(ctx context.Context, suffix string) (files []file, _ error) {
	for object, err := range o.List(ctx, keyPrefix+suffix) {
		if err != nil {
			return nil, err
		}
		files = append(files, file{path.Base(object.Key), object.Size, object.LastModified})
	}
	return files, nil
}
