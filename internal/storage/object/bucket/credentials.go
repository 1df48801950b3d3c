package bucket

import (
	"bytes"
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// ecsAgent is the host that AWS_CONTAINER_CREDENTIALS_RELATIVE_URI is relative to.
const ecsAgent = "169.254.170.2"

// findCredentials looks in the SDK's order, but only where a variable points. The SDK's own
// chain would read the process's environment, ~/.aws and an instance's metadata.
func (b *Bucket) findCredentials(getenv func(string) string) (aws.CredentialsProvider, error) {
	if id, secret := getenv("AWS_ACCESS_KEY_ID"), getenv("AWS_SECRET_ACCESS_KEY"); id != "" && secret != "" {
		return credentials.NewStaticCredentialsProvider(id, secret, getenv("AWS_SESSION_TOKEN")), nil
	}
	if file, role := getenv("AWS_WEB_IDENTITY_TOKEN_FILE"), getenv("AWS_ROLE_ARN"); file != "" && role != "" {
		return stscreds.NewWebIdentityRoleProvider(b.newSTS(getenv), role, tokenFile(file), func(o *stscreds.WebIdentityRoleOptions) {
			o.RoleSessionName = cmp.Or(getenv("AWS_ROLE_SESSION_NAME"), "berth")
		}), nil
	}
	agent := getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")
	if path := getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"); path != "" {
		agent = "http://" + ecsAgent + "/" + strings.TrimPrefix(path, "/")
	}
	if agent == "" {
		return nil, errors.New("there are no keys for it: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN")
	}
	return endpointcreds.New(agent, func(o *endpointcreds.Options) {
		o.HTTPClient, o.Retryer, o.AuthorizationToken = b.direct, aws.NopRetryer{}, getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN")
		if file := getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"); file != "" {
			o.AuthorizationTokenProvider = tokenFile(file)
		}
	}), checkAgent(agent)
}

func (b *Bucket) newSTS(getenv func(string) string) *sts.Client {
	return sts.New(sts.Options{
		Region: b.region, BaseEndpoint: optional(cmp.Or(getenv("AWS_ENDPOINT_URL_STS"), getenv("AWS_ENDPOINT_URL"))),
		HTTPClient: b.proxied, Retryer: aws.NopRetryer{},
	})
}

// checkAgent keeps the token and the credentials from crossing a network in the clear.
func checkAgent(endpoint string) error {
	if u, err := url.Parse(endpoint); err == nil {
		address, _ := netip.ParseAddr(u.Hostname())
		local := address.IsLoopback() || slices.Contains([]string{"localhost", ecsAgent, "169.254.170.23", "fd00:ec2::23"}, u.Hostname())
		if u.Scheme == "https" || u.Scheme == "http" && local {
			return nil
		}
	}
	return errors.New("AWS_CONTAINER_CREDENTIALS_FULL_URI must be an https URL, or be on loopback, or name the agent of ECS or EKS")
}

// A tokenFile is read at each use, since it is replaced before its token expires.
type tokenFile string

func (f tokenFile) GetIdentityToken() ([]byte, error) {
	token, err := os.ReadFile(string(f))
	return bytes.TrimSpace(token), err
}

func (f tokenFile) GetToken() (string, error) {
	token, err := f.GetIdentityToken()
	return string(token), err
}
