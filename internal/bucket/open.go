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
	keys   aws.CredentialsProvider
	signer *v4.Signer
	client *http.Client
	away   atomic.Bool
}

// Open returns the bucket at an address such as s3://bucket/prefix?endpoint=URL&region=NAME,
// with the keys in AWS's usual variables. It makes no request.
func Open(address string, getenv func(string) string) (*Bucket, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "s3" || u.Host == "" || u.Port() != "" { // The error can quote a secret.
		return nil, errors.New("it is not a URL such as s3://bucket/prefix?endpoint=https://host&region=us-east-1")
	}
	if u.User != nil {
		return nil, errors.New("it must hold no keys: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	options := u.Query()
	b := &Bucket{
		name:   u.Host,
		prefix: strings.TrimLeft(strings.TrimRight(u.Path, "/")+"/", "/"),
		region: cmp.Or(options.Get("region"), getenv("AWS_REGION"), "us-east-1"),
		signer: v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true }),
		client: newClient(),
	}
	if !regexp.MustCompile(`^([\w-][\w.-]*/)+$`).MatchString(b.name + "/" + b.prefix) {
		return nil, errors.New("the names of its bucket and prefix may have only letters, digits, and . _ -")
	}
	if b.root, err = rootOf(b.name, b.region, options.Get("endpoint")); err != nil {
		return nil, err
	}
	for name := range options {
		if name != "endpoint" && name != "region" {
			return nil, fmt.Errorf("it has the option %.20q, but only endpoint and region are known", name)
		}
	}
	b.keys, err = b.findKeys(func(name string) string { return strings.TrimSpace(getenv(name)) })
	return b, err
}

func rootOf(name, region, endpoint string) (url.URL, error) {
	if endpoint == "" {
		host := "s3." + region + ".amazonaws.com"
		if !strings.Contains(name, ".") { // which AWS's certificate does not cover
			return url.URL{Scheme: "https", Host: name + "." + host}, nil
		}
		endpoint = "https://" + host
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return url.URL{}, errors.New("its endpoint is not a URL such as https://host:port")
	}
	return url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimRight(u.Path, "/") + "/" + name}, nil
}

func newClient() *http.Client {
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: answerTimeout}).DialContext,
			TLSHandshakeTimeout: answerTimeout, MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute, DisableCompression: true,
		},
	}
}

// Close closes the connections that are idle.
func (b *Bucket) Close() { b.client.CloseIdleConnections() }

// String names the bucket and the prefix.
func (b *Bucket) String() string { return "s3://" + b.name + "/" + b.prefix }
