package bucket

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

const (
	// renewBefore is how long before their end keys are replaced.
	renewBefore = 5 * time.Minute
	// ecsAgent is the host that AWS_CONTAINER_CREDENTIALS_RELATIVE_URI is relative to.
	ecsAgent = "169.254.170.2"
)

// findKeys looks in the order of AWS's SDKs, but only where a variable points: never at an instance's metadata.
func (b *Bucket) findKeys(getenv func(string) string) (aws.CredentialsProvider, error) {
	fixed := aws.Credentials{AccessKeyID: getenv("AWS_ACCESS_KEY_ID"), SecretAccessKey: getenv("AWS_SECRET_ACCESS_KEY"), SessionToken: getenv("AWS_SESSION_TOKEN")}
	identity := webIdentity{
		client: b.client, tokenFile: getenv("AWS_WEB_IDENTITY_TOKEN_FILE"), role: getenv("AWS_ROLE_ARN"),
		roleSession: cmp.Or(getenv("AWS_ROLE_SESSION_NAME"), "berth"),
		endpoint:    cmp.Or(getenv("AWS_ENDPOINT_URL_STS"), getenv("AWS_ENDPOINT_URL"), b.amazon("sts")),
	}
	container := containerRole{
		endpoint: getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI"),
		token:    getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN"), tokenFile: getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
	}
	if path := getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"); path != "" {
		container.endpoint = "http://" + ecsAgent + "/" + strings.TrimPrefix(path, "/")
	}
	switch {
	case fixed.HasKeys():
		return aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return fixed, nil }), nil
	case identity.tokenFile != "" && identity.role != "":
		return identity, nil
	case container.endpoint != "":
		return container, container.check()
	}
	return nil, errors.New("there are no keys for it: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN")
}

// A webIdentity trades a token, such as a Kubernetes service account's, for keys.
type webIdentity struct {
	client                                 *http.Client
	endpoint, tokenFile, role, roleSession string
}

func (w webIdentity) Retrieve(ctx context.Context) (aws.Credentials, error) {
	token, err := os.ReadFile(w.tokenFile) // each time, since it is replaced before it expires
	if err != nil {
		return aws.Credentials{}, err
	}
	form := url.Values{
		"Action": {"AssumeRoleWithWebIdentity"}, "Version": {"2011-06-15"},
		"RoleArn": {w.role}, "RoleSessionName": {w.roleSession}, "WebIdentityToken": {strings.TrimSpace(string(token))},
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.endpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return aws.Credentials{}, err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := w.client.Do(req)
	if err != nil {
		return aws.Credentials{}, err
	}
	defer resp.Body.Close()
	var reply struct {
		Code string `xml:"Error>Code"`
		Keys struct {
			ID                            string `xml:"AccessKeyId"`
			SecretAccessKey, SessionToken string
			Expiration                    time.Time
		} `xml:"AssumeRoleWithWebIdentityResult>Credentials"`
	}
	if err := xml.NewDecoder(resp.Body).Decode(&reply); err != nil || reply.Keys.ID == "" {
		return aws.Credentials{}, fmt.Errorf("STS gave no keys for AWS_ROLE_ARN: %s %s", resp.Status, reply.Code)
	}
	k := reply.Keys
	return aws.Credentials{AccessKeyID: k.ID, SecretAccessKey: k.SecretAccessKey, SessionToken: k.SessionToken, CanExpire: true, Expires: k.Expiration}, nil
}

// A containerRole gets keys from the agent of an ECS task, or of EKS Pod Identity.
type containerRole struct{ endpoint, token, tokenFile string }

// check keeps the token and the keys from crossing a network in the clear.
func (c containerRole) check() error {
	if u, err := url.Parse(c.endpoint); err == nil {
		address, _ := netip.ParseAddr(u.Hostname())
		local := u.Hostname() == "localhost" || address.IsLoopback() || slices.Contains(containerAgents, u.Hostname())
		if u.Scheme == "https" || u.Scheme == "http" && local {
			return nil
		}
	}
	return errors.New("AWS_CONTAINER_CREDENTIALS_FULL_URI must be an https URL, or be on loopback, or name the agent of ECS or EKS")
}

// containerAgents are the addresses of ECS's agent, and of EKS's.
var containerAgents = []string{ecsAgent, "169.254.170.23", "fd00:ec2::23"}

func (c containerRole) Retrieve(ctx context.Context) (aws.Credentials, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.endpoint, nil)
	if err != nil {
		return aws.Credentials{}, err
	}
	if c.tokenFile != "" {
		token, err := os.ReadFile(c.tokenFile) // each time, since it is replaced before it expires
		if err != nil {
			return aws.Credentials{}, err
		}
		c.token = strings.TrimSpace(string(token))
	}
	if c.token != "" {
		req.Header.Set("Authorization", c.token)
	}
	client := newClient(nil) // A proxy could not reach the agent.
	defer client.CloseIdleConnections()
	resp, err := client.Do(req)
	if err != nil {
		return aws.Credentials{}, err
	}
	defer resp.Body.Close()
	var k struct {
		AccessKeyID, SecretAccessKey, Token string
		Expiration                          time.Time
	}
	if err := json.NewDecoder(resp.Body).Decode(&k); err != nil || k.AccessKeyID == "" {
		return aws.Credentials{}, fmt.Errorf("the container's agent gave no keys: %s", resp.Status)
	}
	return aws.Credentials{AccessKeyID: k.AccessKeyID, SecretAccessKey: k.SecretAccessKey, SessionToken: k.Token, CanExpire: !k.Expiration.IsZero(), Expires: k.Expiration}, nil
}
