package bucket

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"

	"github.com/berth/berth/internal/base/awskeys"
)

// A Bucket is safe for concurrent use. Its methods retry for a short while,
// and then fail with [ErrUnavailable].
type Bucket struct {
	name, region string
	prefix       string // ends with a slash, unless it is empty
	s3           *s3.Client
	credentials  *awskeys.Chain
	client       timedClient
	down         atomic.Bool
}

// Open returns the bucket at an address such as s3://bucket/prefix?endpoint=URL&region=NAME,
// with the keys of AWS's usual chain. It makes no request.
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
		client: newTimedClient(),
	}
	if !regexp.MustCompile(`^([\w-][\w.-]*/)+$`).MatchString(b.name + "/" + b.region + "/" + b.prefix) {
		return nil, errors.New("the names of its bucket, prefix and region may have only letters, digits, and . _ -")
	}
	endpoint := cmp.Or(options.Get("endpoint"), env("AWS_ENDPOINT_URL_S3"), env("AWS_ENDPOINT_URL"))
	if e, err := url.Parse(endpoint); endpoint != "" && (err != nil || e.Scheme != "http" && e.Scheme != "https" || e.Host == "" || e.User != nil) {
		return nil, errors.New("its endpoint is not a URL such as https://host:port")
	}
	pathStyle := options.Get("path_style")
	if pathStyle != "" && pathStyle != "true" && pathStyle != "false" {
		return nil, errors.New("its path_style must be true or false")
	}
	// The SDK's chain overlooks AWS_ENDPOINT_URL, and would send Amazon a token that is meant for another store.
	sts := cmp.Or(env("AWS_ENDPOINT_URL_STS"), env("AWS_ENDPOINT_URL"))
	b.credentials = awskeys.New(getenv, awskeys.Options{Region: b.region, STS: sts})
	if err := b.credentials.Check(); err != nil {
		return nil, err
	}
	b.s3 = s3.New(s3.Options{
		Region: b.region, BaseEndpoint: optional(endpoint), UsePathStyle: pathStyle == "true" || pathStyle == "" && endpoint != "",
		Credentials: b.credentials, HTTPClient: b.client, Retryer: aws.NopRetryer{},
		// Many S3-compatible services lack the SDK's default checksums, or mishandle its other additions.
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired, ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
		ContinueHeaderThresholdBytes: -1, APIOptions: []func(*middleware.Stack) error{plainRequests},
	})
	return b, nil
}

// optional returns nil, which the SDK reads as not set, for "".
func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// Close closes the idle connections.
func (b *Bucket) Close() { b.client.CloseIdleConnections() }

// String names the bucket and the prefix.
func (b *Bucket) String() string { return "s3://" + b.name + "/" + b.prefix }
