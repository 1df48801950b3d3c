package bucket

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// findKeys never asks a cloud's metadata service.
func (b *Bucket) findKeys(getenv func(string) string) (aws.CredentialsProvider, error) {
	fixed := aws.Credentials{AccessKeyID: getenv("AWS_ACCESS_KEY_ID"), SecretAccessKey: getenv("AWS_SECRET_ACCESS_KEY"), SessionToken: getenv("AWS_SESSION_TOKEN")}
	if fixed.HasKeys() {
		return aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return fixed, nil }), nil
	}
	identity := webIdentity{
		client: b.client, tokenFile: getenv("AWS_WEB_IDENTITY_TOKEN_FILE"), role: getenv("AWS_ROLE_ARN"),
		endpoint: cmp.Or(getenv("AWS_ENDPOINT_URL_STS"), "https://sts."+b.region+".amazonaws.com"),
	}
	if identity.tokenFile == "" || identity.role == "" {
		return nil, errors.New("there are no keys for it: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN")
	}
	return aws.NewCredentialsCache(identity, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = 5 * time.Minute }), nil
}

// A webIdentity trades a token, such as a Kubernetes service account's, for keys.
type webIdentity struct {
	client                    *http.Client
	endpoint, tokenFile, role string
}

func (w webIdentity) Retrieve(ctx context.Context) (aws.Credentials, error) {
	token, err := os.ReadFile(w.tokenFile) // each time, since it is replaced before it expires
	if err != nil {
		return aws.Credentials{}, err
	}
	form := url.Values{
		"Action": {"AssumeRoleWithWebIdentity"}, "Version": {"2011-06-15"},
		"RoleArn": {w.role}, "RoleSessionName": {"berth"}, "WebIdentityToken": {strings.TrimSpace(string(token))},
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
