package bucket

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// A Bucket is safe for concurrent use. Its methods try again for a short while,
// and then fail with [ErrUnavailable].
type Bucket struct {
	name   string
	root   url.URL
	prefix string // ends with a slash, unless it is empty
	region string
	keys   *aws.CredentialsCache
	signer *v4.Signer
	client *http.Client
	away   atomic.Bool
}

// Open returns the bucket at an address such as s3://bucket/prefix?endpoint=URL&region=NAME,
// with the keys that AWS's usual variables lead to. It makes no request.
func Open(address string, getenv func(string) string) (*Bucket, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "s3" || u.Host == "" || u.Port() != "" { // The error can quote a secret.
		return nil, errors.New("it is not a URL such as s3://bucket/prefix?endpoint=https://host&region=us-east-1")
	}
	if u.User != nil {
		return nil, errors.New("it must hold no keys: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	options := u.Query()
	for name := range options {
		if name != "endpoint" && name != "region" && name != "path_style" {
			return nil, fmt.Errorf("it has the option %.20q, but only endpoint, region and path_style are known", name)
		}
	}
	env := func(name string) string { return strings.TrimSpace(getenv(name)) }
	b := &Bucket{
		name:   u.Host,
		prefix: strings.TrimLeft(strings.TrimRight(u.Path, "/")+"/", "/"),
		region: cmp.Or(options.Get("region"), env("AWS_REGION"), env("AWS_DEFAULT_REGION"), "us-east-1"),
		signer: v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true }),
		client: newClient(http.ProxyFromEnvironment),
	}
	if !regexp.MustCompile(`^([\w-][\w.-]*/)+$`).MatchString(b.name + "/" + b.region + "/" + b.prefix) {
		return nil, errors.New("the names of its bucket, prefix and region may have only letters, digits, and . _ -")
	}
	endpoint := cmp.Or(options.Get("endpoint"), env("AWS_ENDPOINT_URL_S3"), env("AWS_ENDPOINT_URL"))
	if b.root, err = b.rootAt(endpoint, options.Get("path_style")); err != nil {
		return nil, err
	}
	source, err := b.findKeys(env)
	if err != nil {
		return nil, err
	}
	b.keys = aws.NewCredentialsCache(source, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewBefore })
	return b, nil
}

// rootAt returns the bucket's own URL. An empty endpoint is Amazon's.
func (b *Bucket) rootAt(endpoint, pathStyle string) (url.URL, error) {
	u, err := url.Parse(cmp.Or(endpoint, b.amazon("s3")))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil:
		return url.URL{}, errors.New("its endpoint is not a URL such as https://host:port")
	case pathStyle != "" && pathStyle != "true" && pathStyle != "false":
		return url.URL{}, errors.New("its path_style must be true or false")
	}
	root := url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimRight(u.Path, "/")}
	// Amazon's certificate does not cover a name with a dot, and old buckets have names that no host can.
	if pathStyle == "false" || pathStyle == "" && endpoint == "" && !strings.ContainsAny(b.name, "._") && b.name == strings.ToLower(b.name) {
		root.Host = b.name + "." + root.Host
	} else {
		root.Path += "/" + b.name
	}
	return root, nil
}

// amazon returns the endpoint of one of Amazon's services, in the bucket's region.
func (b *Bucket) amazon(service string) string {
	partition, _, _ := strings.Cut(b.region, "-")
	domain := map[string]string{"cn": "amazonaws.com.cn", "eusc": "amazonaws.eu"}[partition]
	return "https://" + service + "." + b.region + "." + cmp.Or(domain, "amazonaws.com")
}

func newClient(proxy func(*http.Request) (*url.URL, error)) *http.Client {
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy: proxy, DialContext: (&net.Dialer{Timeout: answerTimeout}).DialContext,
			TLSHandshakeTimeout: answerTimeout, MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute, DisableCompression: true,
		},
	}
}

// Close closes the connections that are idle.
func (b *Bucket) Close() { b.client.CloseIdleConnections() }

// String names the bucket and the prefix.
func (b *Bucket) String() string { return "s3://" + b.name + "/" + b.prefix }
