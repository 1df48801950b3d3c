package bucket

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// getenv takes variables in the form of a URL's query.
func getenv(variables string) func(string) string {
	values, _ := url.ParseQuery(variables)
	return values.Get
}

// rootURL returns where the bucket's requests would go.
func rootURL(t *testing.T, b *Bucket) string {
	client := s3.New(b.s3.Options(), func(o *s3.Options) { o.APIOptions = nil }) // plainRequests needs a step that presigning removes.
	link, err := s3.NewPresignClient(client).PresignGetObject(t.Context(), &s3.GetObjectInput{Bucket: &b.name, Key: new("key")})
	if err != nil {
		t.Fatal(err)
	}
	root, _, _ := strings.Cut(link.URL, "/key?")
	return root
}

// Nothing here makes a request.
func TestAddresses(t *testing.T) {
	for _, c := range []struct{ address, env, want string }{
		{"s3://data/p", "", "https://data.s3.us-east-1.amazonaws.com"},
		{"s3://data", "AWS_DEFAULT_REGION=eu-west-1", "https://data.s3.eu-west-1.amazonaws.com"},
		{"s3://data?region=cn-north-1", "AWS_REGION=eu-west-1", "https://data.s3.cn-north-1.amazonaws.com.cn"},
		{"s3://data?region=eusc-de-east-1", "", "https://data.s3.eusc-de-east-1.amazonaws.eu"},
		{"s3://my.data", "", "https://s3.us-east-1.amazonaws.com/my.data"},
		{"s3://Data", "", "https://s3.us-east-1.amazonaws.com/Data"},
		{"s3://data?path_style=true", "", "https://s3.us-east-1.amazonaws.com/data"},
		{"s3://data", "AWS_ENDPOINT_URL=http://all.test&AWS_ENDPOINT_URL_S3=http://s3.test:9000/", "http://s3.test:9000/data"},
		{"s3://data?endpoint=https://s3.test&path_style=false", "AWS_ENDPOINT_URL=http://all.test", "https://data.s3.test"},
		{"s3://my.data?endpoint=https://s3.test/base&path_style=false", "", "https://s3.test/base/my.data"},
		{"s3://data?endpoint=http://127.0.0.1:9000&path_style=false", "", "http://127.0.0.1:9000/data"},
		{"s3://data?path_style=no", "", "its path_style must be true or false"},
		{"s3://data?region=eu+west", "", "the names of its bucket, prefix and region may have only letters, digits, and . _ -"},
	} {
		b, err := Open(c.address, getenv("AWS_ACCESS_KEY_ID=id&AWS_SECRET_ACCESS_KEY=key&"+c.env))
		got := fmt.Sprint(err)
		if err == nil {
			got = rootURL(t, b)
		}
		if got != c.want {
			t.Errorf("%s with %q: got %s, want %s", c.address, c.env, got, c.want)
		}
	}
}
