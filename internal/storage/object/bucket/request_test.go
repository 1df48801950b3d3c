package bucket_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth/internal/storage/object/bucket"
	tb "github.com/berth/berth/internal/testbed"
)

// Some S3-compatible services refuse the SDK's default checksums, and its other additions.
func TestRequestsArePlain(t *testing.T) {
	t.Parallel()
	seen := make(chan string, 2)
	b := mock(t, func(_ http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		signed := regexp.MustCompile(`SignedHeaders=[^,]*`).FindString(r.Header.Get("Authorization"))
		seen <- fmt.Sprint(r.RequestURI, " ", size, " ", signed, r.Header.Get("Expect"))
	})
	tb.Check(t, b.Put(t.Context(), "key", make([]byte, 3<<20)))
	tb.Equal(t, "an upload", <-seen, "/bucket/p/key 3145728 SignedHeaders=content-length;content-md5;content-type;host;x-amz-content-sha256;x-amz-date")
	tb.Must(b.Get(t.Context(), "key"))(t)
	tb.Equal(t, "a download", <-seen, "/bucket/p/key 0 SignedHeaders=host;x-amz-content-sha256;x-amz-date")
}

func TestBrokenDownloadIsRepeated(t *testing.T) {
	t.Parallel()
	var gets atomic.Int64
	b := mock(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "5")
		fmt.Fprint(w, "who")
		switch gets.Add(1) {
		case 1: // It stalls.
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		case 2: // It breaks off.
		default:
			fmt.Fprint(w, "le")
		}
	})
	tb.Equal(t, "the object", string(tb.Must(b.Get(t.Context(), "key"))(t)), "whole")
}

func TestRetriesEnd(t *testing.T) {
	t.Parallel()
	b := mock(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no upstream", http.StatusBadGateway) })
	began := time.Now()
	err := b.Delete(t.Context(), "key")
	if took := time.Since(began); !errors.Is(err, bucket.ErrUnavailable) || took < 500*time.Millisecond || took > 10*time.Second {
		t.Errorf("after %v: %v", took, err)
	}
	cause := errors.New("the caller's own")
	ctx, cancel := context.WithTimeoutCause(t.Context(), 50*time.Millisecond, cause)
	defer cancel()
	tb.Equal(t, "the context's cause", errors.Is(b.Delete(ctx, "key"), cause), true)
}

func TestCreateWithoutConditionalWrites(t *testing.T) {
	t.Parallel()
	var puts atomic.Int64
	b := mock(t, func(w http.ResponseWriter, r *http.Request) {
		if puts.Add(1); r.Header.Get("If-None-Match") != "" {
			refuse(w, http.StatusNotImplemented, "NotImplemented")
		}
	})
	tb.Check(t, b.Create(t.Context(), "key", nil))
	tb.Equal(t, "attempts", puts.Load(), 2)
}
