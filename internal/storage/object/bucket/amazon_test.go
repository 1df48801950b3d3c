package bucket_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/berth/berth/internal/storage/object/bucket"
	tb "github.com/berth/berth/internal/testbed"
)

// These tests are of what Amazon does, and SeaweedFS does not.

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func mock(t *testing.T, handler http.HandlerFunc) *bucket.Bucket {
	return open(t, "BERTH_BLOB_URL=s3://bucket/p?endpoint="+serve(t, handler), "AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=key")
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<Error><Code>%s</Code></Error>", code)
}

func TestUploadIsRepeated(t *testing.T) {
	t.Parallel()
	var puts atomic.Int64
	b := mock(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Content-MD5") != "kAFQmDzST7DWlj99KOF/cg==" { // RFC 1321's, of "abc"
			refuse(w, http.StatusBadRequest, "InvalidRequest")
			return
		}
		switch puts.Add(1) {
		case 1:
			refuse(w, http.StatusOK, "InternalError")
		case 2:
			refuse(w, http.StatusServiceUnavailable, "SlowDown")
		case 3:
			refuse(w, http.StatusConflict, "ConditionalRequestConflict")
		}
	})
	tb.Check(t, b.Create(t.Context(), "key", []byte("abc")))
	tb.Equal(t, "attempts", puts.Load(), 4)
}

func TestObjectLikeAnError(t *testing.T) {
	b := mock(t, func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusOK, "Uploaded") })
	tb.Contains(t, "the object", string(tb.Must(b.Get(t.Context(), "key"))(t)), "Uploaded")
}

func TestAdvice(t *testing.T) {
	for _, c := range []struct {
		status     int
		code, want string
	}{
		{http.StatusMovedPermanently, "PermanentRedirect", "in the region eu-west-1"},
		{http.StatusBadRequest, "AuthorizationHeaderMalformed", "in the region eu-west-1"},
		{http.StatusForbidden, "RequestTimeTooSkewed", "clock"},
		{http.StatusForbidden, "AccessDenied", "check the keys"},
	} {
		b := mock(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
			refuse(w, c.status, c.code)
		})
		tb.Contains(t, c.code, fmt.Sprint(b.Put(t.Context(), "key", nil)), c.want)
	}
}

func TestPages(t *testing.T) {
	page := func(inner string) string {
		return `<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">` + inner + `</ListBucketResult>`
	}
	const more = `<IsTruncated>true</IsTruncated>`
	for last, want := range map[string]string{
		page(`<Contents><Key>p/a/2</Key></Contents>`): "a/1 a/2 ",
		page(more):      "a/1 list a/: the service lacks ListObjectsV2",
		`<html></html>`: "a/1 list a/: expected element type <ListBucketResult>",
	} {
		b := mock(t, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, map[string]string{
				"":      page(more + `<NextContinuationToken>1+/=</NextContinuationToken><Contents><Key>p/a/1</Key></Contents>`),
				"1+/=":  page(more + `<NextContinuationToken>empty</NextContinuationToken>`),
				"empty": last,
			}[r.FormValue("continuation-token")])
		})
		var got string
		for object, err := range b.List(t.Context(), "a/") {
			if err != nil {
				object.Key = err.Error()
			}
			got += object.Key + " "
		}
		tb.Contains(t, last, got, want)
	}
}
