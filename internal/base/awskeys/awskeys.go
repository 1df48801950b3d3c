// Package awskeys finds the server's keys for AWS, through the SDK's own chain: variables, a web identity, a profile in
// ~/.aws, a container's agent, and an instance's role.
package awskeys

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"golang.org/x/net/http/httpproxy"
)

const (
	requestTimeout = 5 * time.Second
	// patience is how long a caller waits for keys. A credential_process may go on, and serve a later caller.
	patience = 15 * time.Second
)

// A Chain gives keys, which it caches and renews. It does not retry: that is for its caller to do.
type Chain struct {
	getenv func(string) string
	opts   Options

	mu    sync.Mutex
	cache *aws.CredentialsCache // nil until the settings have been read
}

// Options are what a chain is told besides the environment.
type Options struct {
	Region  string // where STS is asked
	Profile string // if set, the only link of the chain
	STS     string // if set, the URL at which a web identity is traded for keys
}

// New returns a chain, which reads its settings when it is first used.
func New(getenv func(string) string, opts Options) *Chain { return &Chain{getenv: getenv, opts: opts} }

// Check reports what is wrong with the settings. It reads files, and makes no request.
func (c *Chain) Check() error {
	_, err := c.current()
	return err
}

// Invalidate forgets the keys, and the settings too, since keys may have been renewed in ~/.aws.
func (c *Chain) Invalidate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cache = nil
}

func (c *Chain) current() (_ *aws.CredentialsCache, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cache == nil {
		c.cache, err = load(c.getenv, c.opts)
	}
	return c.cache, err
}

func load(getenv func(string) string, opts Options) (*aws.CredentialsCache, error) {
	env := func(name string) string { return strings.TrimSpace(getenv(name)) }
	// The SDK would keep the line break with which a secret often ends, and would fail at a broken ~/.aws that it does not need.
	if id, secret := env("AWS_ACCESS_KEY_ID"), env("AWS_SECRET_ACCESS_KEY"); id != "" && secret != "" && opts.Profile == "" {
		return aws.NewCredentialsCache(credentials.NewStaticCredentialsProvider(id, secret, env("AWS_SESSION_TOKEN"))), nil
	}
	client := awshttp.NewBuildableClient().WithTimeout(requestTimeout).WithTransportOptions(func(t *http.Transport) {
		t.Proxy, t.DisableKeepAlives = findProxy(), true
	})
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(opts.Region), config.WithSharedConfigProfile(opts.Profile),
		config.WithHTTPClient(client), config.WithRetryer(func() aws.Retryer { return aws.NopRetryer{} }),
		config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) {
			o.RoleSessionName, o.TokenRetriever = cmp.Or(o.RoleSessionName, "berth"), trimmedIdentity{o.TokenRetriever}
			if opts.STS != "" {
				o.Client = sts.New(sts.Options{Region: opts.Region, BaseEndpoint: &opts.STS, HTTPClient: client, Retryer: aws.NopRetryer{}})
			}
		}),
		config.WithEndpointCredentialOptions(func(o *endpointcreds.Options) {
			if o.HTTPClient = client; o.AuthorizationTokenProvider != nil {
				o.AuthorizationTokenProvider = trimmedToken{o.AuthorizationTokenProvider}
			}
		}),
	)
	if err != nil {
		return nil, fmt.Errorf("read AWS's settings: %w", err)
	}
	return cfg.Credentials.(*aws.CredentialsCache), nil // The SDK wraps every source in one.
}

// findProxy leaves out the proxy for an instance's metadata and a container's agent, which it could not reach.
func findProxy() func(*http.Request) (*url.URL, error) {
	proxy, agents := httpproxy.FromEnvironment().ProxyFunc(), netip.MustParsePrefix("fd00:ec2::/32")
	return func(r *http.Request) (*url.URL, error) {
		if address, _ := netip.ParseAddr(r.URL.Hostname()); address.IsLinkLocalUnicast() || agents.Contains(address) {
			return nil, nil
		}
		return proxy(r.URL)
	}
}

// These allow a token's file to end with a line break.
type (
	trimmedIdentity struct {
		file stscreds.IdentityTokenRetriever
	}
	trimmedToken struct {
		file endpointcreds.AuthTokenProvider
	}
)

func (t trimmedIdentity) GetIdentityToken() ([]byte, error) {
	token, err := t.file.GetIdentityToken()
	return bytes.TrimSpace(token), err
}

func (t trimmedToken) GetToken() (string, error) {
	token, err := t.file.GetToken()
	return strings.TrimSpace(token), err
}

// An Error says why there are no keys. It leaves out a source's own words, which can quote a token.
type Error struct {
	Status  int // of the source's answer, if there was one
	message string
}

func (e *Error) Error() string { return e.message }

// Retrieve returns keys that are good now, or an [Error].
func (c *Chain) Retrieve(ctx context.Context) (aws.Credentials, error) {
	cache, err := c.current()
	if err != nil {
		return aws.Credentials{}, &Error{message: err.Error()}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	keys, err := cache.Retrieve(ctx)
	if err == nil {
		return keys, nil
	}
	if ctx.Err() == nil { // The operator may mend the settings.
		c.Invalidate()
	}
	return keys, explain(cache, err)
}

func explain(cache *aws.CredentialsCache, err error) *Error {
	e := &Error{message: err.Error()}
	var answer interface{ HTTPStatusCode() int }
	if errors.As(err, &answer) {
		e.Status = answer.HTTPStatusCode()
	}
	_, ofProcess := errors.AsType[*processcreds.ProviderError](err)
	_, late := errors.AsType[*aws.RequestCanceledError](err)
	switch {
	case cache.IsCredentialsProvider(new(ec2rolecreds.Provider)) && e.Status < http.StatusInternalServerError: // the last link
		e.message = "there are no keys for AWS: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give the instance, task or pod a role"
	case ofProcess:
		e.message = "the profile's credential_process gave no keys"
	case late:
		e.message = "the source of AWS's keys gave none in time"
	case e.Status != 0:
		e.message = fmt.Sprint("STS or the machine's agent gave no keys: it answered ", e.Status)
		if named, ok := errors.AsType[smithy.APIError](err); ok {
			e.message = strings.TrimSpace(fmt.Sprintf("%s %.40s", e.message, named.ErrorCode()))
		}
	}
	return e
}
