// Package bucket stores objects below one prefix of an S3 bucket, through the AWS SDK.
package bucket

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// Get returns an object.
func (b *Bucket) Get(ctx context.Context, key string) ([]byte, error) {
	object, err := b.s3.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: new(b.prefix + key)}, b.withRetries)
	if err != nil {
		return nil, b.outcome(ctx, err)
	}
	defer object.Body.Close()
	var data bytes.Buffer
	_, err = io.Copy(&data, object.Body)
	return data.Bytes(), b.outcome(ctx, err)
}

// Put stores an object durably.
func (b *Bucket) Put(ctx context.Context, key string, data []byte) error {
	return b.outcome(ctx, b.put(ctx, key, data, nil))
}

// Create is like Put, but leaves an existing object as it is.
func (b *Bucket) Create(ctx context.Context, key string, data []byte) error {
	err := b.put(ctx, key, data, new("*"))
	switch responseOf(err).status {
	case http.StatusPreconditionFailed:
		err = nil
	case http.StatusNotImplemented: // Not every service has conditional writes.
		return b.Put(ctx, key, data)
	}
	return b.outcome(ctx, err)
}

func (b *Bucket) put(ctx context.Context, key string, data []byte, ifNoneMatch *string) error {
	sum := md5.Sum(data) // Every service checks this checksum, and Object Lock requires one.
	_, err := b.s3.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &b.name, Key: new(b.prefix + key), IfNoneMatch: ifNoneMatch,
		Body: bytes.NewReader(data), ContentMD5: new(base64.StdEncoding.EncodeToString(sum[:])),
	}, b.withRetries)
	return err
}

// Delete deletes an object, if it exists.
func (b *Bucket) Delete(ctx context.Context, key string) error {
	_, err := b.s3.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: new(b.prefix + key)}, b.withRetries)
	if err = b.outcome(ctx, err); !errors.Is(err, ErrNotFound) {
		return err
	}
	return nil
}

// Ping reports, with one brief attempt, whether an object can be read.
func (b *Bucket) Ping(ctx context.Context, key string) error {
	brief, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	_, err := b.s3.GetObject(brief, &s3.GetObjectInput{Bucket: &b.name, Key: new(b.prefix + key)}) // timedClient has closed the body.
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return b.trackOutage(err)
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
		for pages := s3.NewListObjectsV2Paginator(b.s3, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: new(b.prefix + prefix)}); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx, b.withRetries)
			switch err = b.outcome(ctx, err); { // The SDK takes both of these bad replies for the end of the listing.
			case err != nil:
			case page.Name == nil && page.IsTruncated == nil && page.Contents == nil:
				err = errors.New("expected element type <ListBucketResult> in the reply")
			case aws.ToBool(page.IsTruncated) && !pages.HasMorePages():
				err = errors.New("the service lacks ListObjectsV2: a page does not name the next")
			}
			if err != nil {
				yield(Object{}, fmt.Errorf("list %s: %w", prefix, err))
				return
			}
			for _, o := range page.Contents {
				if !yield(Object{strings.TrimPrefix(aws.ToString(o.Key), b.prefix), aws.ToInt64(o.Size), aws.ToTime(o.LastModified)}, nil) {
					return
				}
			}
		}
	}
}
