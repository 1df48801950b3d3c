package bucket_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/object/bucket"
	tb "github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { tb.Main(m) }

func open(t *testing.T, env ...string) *bucket.Bucket {
	getenv := tb.Getenv(env...)
	b := tb.Must(bucket.Open(getenv("BERTH_BLOB_URL"), getenv))(t)
	t.Cleanup(b.Close)
	return b
}

func TestObjects(t *testing.T) {
	t.Parallel()
	b, ctx := open(t, tb.SharedS3(t).NewBucket(t)...), t.Context()
	tb.Check(t, errors.Join(b.Put(ctx, "a/1", []byte("one")), b.Create(ctx, "a/1", []byte("late")), b.Create(ctx, "a/2", nil), b.Put(ctx, "b/1", nil)))
	tb.Equal(t, "the object", string(tb.Must(b.Get(ctx, "a/1"))(t)), "one")
	tb.Check(t, errors.Join(b.Delete(ctx, "a/2"), b.Delete(ctx, "a/2"), b.Ping(ctx, "a/1")))
	if _, err := b.Get(ctx, "a/2"); !errors.Is(err, bucket.ErrNotFound) {
		t.Fatal("a deleted object:", err)
	}
	var listed []string
	for object, err := range b.List(ctx, "a/") {
		tb.Check(t, err)
		listed = append(listed, fmt.Sprint(object.Key, " ", object.Size, " ", object.LastModified.IsZero()))
	}
	tb.Equal(t, "the listing", listed, []string{"a/1 3 false"})
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	s3 := tb.SharedS3(t)
	for setting, want := range map[string]string{
		"BERTH_BLOB_URL=https://secret":                            "not a URL such as",
		"BERTH_BLOB_URL=s3://key:secret@bucket":                    "must hold no keys",
		"BERTH_BLOB_URL=s3://bucket/../a":                          "may have only",
		"BERTH_BLOB_URL=s3://bucket?endpoint=secret":               "endpoint is not",
		"BERTH_BLOB_URL=s3://bucket?key=secret":                    `option "key"`,
		"BERTH_BLOB_URL=s3://absent?endpoint=http://" + s3.Address: "create the bucket",
		"AWS_SECRET_ACCESS_KEY=":                                   "no keys",
		"AWS_SECRET_ACCESS_KEY=secret":                             "check the keys",
	} {
		getenv := tb.Getenv(append(s3.NewBucket(t), setting)...)
		b, err := bucket.Open(getenv("BERTH_BLOB_URL"), getenv)
		if err == nil && strings.Contains(getenv("BERTH_BLOB_URL"), s3.Address) {
			_, err = b.Get(t.Context(), "key")
			b.Close()
		}
		if tb.Contains(t, setting, fmt.Sprint(err), want); strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: the error has the secret: %v", setting, err)
		}
	}
}

func TestAwayAndBack(t *testing.T) {
	t.Parallel()
	s3 := tb.NewS3(t)
	b, ctx := open(t, s3.NewBucket(t)...), t.Context()
	tb.Check(t, b.Put(ctx, "key", []byte("kept")))
	resume := s3.Pause()
	tb.Equal(t, "while it hangs", fault.Code(b.Ping(ctx, "key")), "bucket_unavailable")
	resume()
	tb.Check(t, b.Ping(ctx, "key"))
	s3.Crash()
	_, err := b.Get(ctx, "key")
	tb.Equal(t, "while it is down", fault.Code(err), "bucket_unavailable")
	s3.Start(t)
	tb.Eventually(t, "it is back", func() bool { return b.Ping(ctx, "key") == nil })
	tb.Equal(t, "the object", string(tb.Must(b.Get(ctx, "key"))(t)), "kept")
}
