package bucket_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/berth/berth/internal/storage/object/bucket"
	tb "github.com/berth/berth/internal/testbed"
)

// The SDK's chain reads the process's variables, so these tests are not parallel.

// openWith opens a bucket at a server that also stands in for STS and an instance's metadata.
// It is the proxy too, so that not even a fault can lead to Amazon.
func openWith(t *testing.T, server string, env ...string) (*bucket.Bucket, error) {
	tb.Setenv(t, append([]string{
		"AWS_ENDPOINT_URL=" + server, "AWS_EC2_METADATA_SERVICE_ENDPOINT=" + server, "AWS_EC2_METADATA_DISABLED=",
		"HTTPS_PROXY=" + server, "NO_PROXY=", "no_proxy=",
	}, env...)...)
	b, err := bucket.Open("s3://bucket", os.Getenv)
	if err == nil {
		t.Cleanup(b.Close)
	}
	return b, err
}

func giveKeys(w http.ResponseWriter, id string) {
	fmt.Fprintf(w, `{"Code": "Success", "AccessKeyId": %q, "SecretAccessKey": "key", "Token": "token", "Expiration": "2999-01-01T00:00:00Z"}`, id)
}

func signer(r *http.Request) string {
	return regexp.MustCompile(`Credential=([^/]*)|$`).FindStringSubmatch(r.Header.Get("Authorization"))[1]
}

func TestSourcesOfKeys(t *testing.T) {
	var issued atomic.Int64
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		const roles = "/latest/meta-data/iam/security-credentials/"
		switch action := r.FormValue("Action"); {
		case r.URL.Path == "/bucket/key":
			fmt.Fprint(w, signer(r))
		case r.URL.Path == "/agent":
			issued.Add(1)
			giveKeys(w, "container-"+r.Header.Get("Authorization"))
		case action != "":
			issued.Add(1)
			fmt.Fprintf(w, `<R><%sResult><Credentials><AccessKeyId>%s-%s%s</AccessKeyId><SecretAccessKey>key</SecretAccessKey><SessionToken>token</SessionToken>
				<Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></%[1]sResult></R>`, action, r.FormValue("RoleSessionName"), r.FormValue("WebIdentityToken"), signer(r))
		case r.Method == http.MethodPut && r.URL.Path == "/latest/api/token":
			w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
			fmt.Fprint(w, "session")
		case r.Header.Get("X-Aws-Ec2-Metadata-Token") != "session":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == roles:
			fmt.Fprint(w, "role")
		case r.URL.Path == roles+"role":
			issued.Add(1)
			giveKeys(w, "instance")
		}
	})
	token, agent := tb.TempFile(t, "file\n"), "AWS_CONTAINER_CREDENTIALS_FULL_URI="+server+"/agent"
	profiles := "AWS_CONFIG_FILE=" + tb.TempFile(t, `
[default]
aws_access_key_id = profile
aws_secret_access_key = key
[profile role]
source_profile = default
role_arn = arn:aws:iam::123456789012:role/berth
role_session_name = assumed
[profile process]
credential_process = echo '{"Version": 1, "AccessKeyId": "process", "SecretAccessKey": "key"}'
`)
	for want, env := range map[string][]string{
		"variable":        {"AWS_ACCESS_KEY_ID=variable\n", "AWS_SECRET_ACCESS_KEY=key", "AWS_PROFILE=absent", agent},
		"berth-file":      {"AWS_WEB_IDENTITY_TOKEN_FILE=" + token, "AWS_ROLE_ARN=role", profiles, agent},
		"named-file":      {"AWS_WEB_IDENTITY_TOKEN_FILE=" + token, "AWS_ROLE_ARN=role", "AWS_ROLE_SESSION_NAME=named", "AWS_ENDPOINT_URL_STS=" + server},
		"profile":         {profiles, agent},
		"assumed-profile": {profiles, "AWS_PROFILE=role", "AWS_ENDPOINT_URL_STS=" + server},
		"process":         {profiles, "AWS_PROFILE=process"},
		"container-given": {agent, "AWS_CONTAINER_AUTHORIZATION_TOKEN=given"},
		"container-file":  {agent, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=" + token},
		"instance":        nil,
	} {
		t.Run(want, func(t *testing.T) {
			b := tb.Must(openWith(t, server, env...))(t)
			issued.Store(0)
			for range 2 {
				tb.Equal(t, "the signer", string(tb.Must(b.Get(t.Context(), "key"))(t)), want)
			}
			tb.Equal(t, "the keys were kept", issued.Load() <= 1, true)
		})
	}
}

func TestKeysAreAskedForAgain(t *testing.T) {
	var asked atomic.Int64
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/agent" && asked.Add(1) == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.URL.Path == "/agent":
			giveKeys(w, r.Header.Get("Authorization"))
		case signer(r) == "old" && r.URL.Path == "/bucket/late":
			refuse(w, http.StatusBadRequest, "ExpiredToken")
		default:
			fmt.Fprint(w, signer(r))
		}
	})
	file := tb.TempFile(t, "old")
	b := tb.Must(openWith(t, server, "AWS_CONTAINER_CREDENTIALS_FULL_URI="+server+"/agent", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE="+file))(t)
	get := func(key string) string { return string(tb.Must(b.Get(t.Context(), key))(t)) }
	tb.Equal(t, "after an outage", get("early"), "old")
	tb.Check(t, os.WriteFile(file, []byte("new"), 0o600))
	tb.Equal(t, "while they are good", get("early"), "old")
	tb.Equal(t, "once they are refused", get("late"), "new")
}

func TestErrorsQuoteNoToken(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, "<Error><Code>InvalidToken</Code><Message>secret</Message></Error>")
	})
	for want, env := range map[string][]string{
		"/: it answered 400 InvalidToken": {"AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=key"},
		"gave no keys":                    {"AWS_ROLE_ARN=role", "AWS_WEB_IDENTITY_TOKEN_FILE=" + tb.TempFile(t, "secret")},
		"gave no keys: it answered 400":   {"AWS_CONTAINER_CREDENTIALS_FULL_URI=" + server},
		"credential_process gave no keys": {"AWS_CONFIG_FILE=" + tb.TempFile(t, "[default]\ncredential_process = echo secret")},
		"absent":                          {"AWS_PROFILE=absent"},
		"there are no keys for AWS":       nil,
	} {
		t.Run("", func(t *testing.T) {
			b, err := openWith(t, server, env...)
			if err == nil {
				err = b.Ping(t.Context(), "key")
			}
			if tb.Contains(t, "the error", fmt.Sprint(err), want); strings.Contains(fmt.Sprint(err), "secret") {
				t.Errorf("the error has the token: %v", err)
			}
		})
	}
}
