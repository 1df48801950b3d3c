// Package bucket keeps objects below one prefix of an S3 bucket.
//
// Keys may have only letters, digits, and . _ - /, which need no escaping.
//
// It takes only the signer from AWS's SDK: every sandbox starts this binary,
// so each package's start-up counts.
package bucket

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Get returns an object.
func (b *Bucket) Get(ctx context.Context, key string) ([]byte, error) {
	return b.do(ctx, request{method: http.MethodGet, key: key})
}

// Put stores an object durably.
func (b *Bucket) Put(ctx context.Context, key string, data []byte) error {
	_, err := b.do(ctx, request{method: http.MethodPut, key: key, body: data})
	return err
}

// Create is like Put, but leaves an object that exists as it is.
func (b *Bucket) Create(ctx context.Context, key string, data []byte) error {
	_, err := b.do(ctx, request{method: http.MethodPut, key: key, body: data, ifAbsent: true})
	if r, ok := errors.AsType[*refusal](err); ok {
		switch r.status {
		case http.StatusPreconditionFailed:
			return nil
		case http.StatusNotImplemented: // Not every service has conditional writes.
			return b.Put(ctx, key, data)
		}
	}
	return err
}

// Delete deletes an object, if it exists.
func (b *Bucket) Delete(ctx context.Context, key string) error {
	if _, err := b.do(ctx, request{method: http.MethodDelete, key: key}); !errors.Is(err, ErrNotFound) {
		return err
	}
	return nil
}

// Ping reports, with one brief attempt, whether an object can be read.
func (b *Bucket) Ping(ctx context.Context, key string) error {
	brief, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	_, err := b.attempt(brief, request{method: http.MethodGet, key: key})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return b.note(err)
}

// An Object is an entry of a listing.
type Object struct {
	Key          string
	Size         int64
	LastModified time.Time
}

// List yields the objects whose keys begin with prefix. An error is the last thing that it yields.
func (b *Bucket) List(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		query := url.Values{"list-type": {"2"}, "prefix": {b.prefix + prefix}}
		for {
			var page struct {
				XMLName               xml.Name `xml:"ListBucketResult"`
				Contents              []Object
				IsTruncated           bool
				NextContinuationToken string
			}
			body, err := b.do(ctx, request{method: http.MethodGet, query: query})
			if err == nil {
				err = xml.Unmarshal(body, &page)
			}
			if err == nil && page.IsTruncated && page.NextContinuationToken == "" {
				err = errors.New("the service lacks ListObjectsV2: a page does not name the next")
			}
			if err != nil {
				yield(Object{}, fmt.Errorf("list %s: %w", prefix, err))
				return
			}
			for _, object := range page.Contents {
				if object.Key = strings.TrimPrefix(object.Key, b.prefix); !yield(object, nil) {
					return
				}
			}
			if !page.IsTruncated {
				return
			}
			query.Set("continuation-token", page.NextContinuationToken)
		}
	}
}
