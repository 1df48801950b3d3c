package cloud_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/berth/berth/internal/sandbox/gateway/model/cloud"
	"github.com/berth/berth/internal/sandbox/gateway/model/cloud/cloudtest"
	tb "github.com/berth/berth/internal/testbed"
)

const anyModel = "claude-opus-5-6"

func echoToken(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, r.Header.Get("Authorization"), r.Header.Get("X-Goog-User-Project"))
}

func TestCredentialsAreKeptUntilRefused(t *testing.T) {
	for _, cfg := range []cloud.Config{bedrock, gemini} {
		var issued, refusals atomic.Int64
		tb.Setenv(t, cloudtest.Credentials(t, func(http.ResponseWriter, *http.Request) bool { return issued.Add(1) == 0 })...)
		c := connect(t, cfg, func(w http.ResponseWriter, _ *http.Request) {
			if refusals.Add(-1) >= 0 {
				w.Header().Set("X-Amzn-Errortype", "ExpiredTokenException")
				w.WriteHeader(map[string]int{"bedrock": http.StatusForbidden, "vertex": http.StatusUnauthorized}[cfg.Cloud])
			}
		})
		tb.Equal(t, "issued before a call", issued.Load(), 0)
		for _, step := range []struct{ refusals, status, issued int }{{0, 200, 1}, {0, 200, 1}, {1, 200, 2}, {9, 401, 3}} {
			refusals.Store(int64(step.refusals))
			status, _ := c.ask(t, anyModel)
			tb.Equal(t, cfg.Cloud+": the status, and how many were issued", []int{status, int(issued.Load())}, []int{step.status, step.issued})
		}
	}
}

func TestProfileComesFirst(t *testing.T) {
	tb.Setenv(t, "AWS_ACCESS_KEY_ID=bucket", "AWS_SECRET_ACCESS_KEY=key", "AWS_BEARER_TOKEN_BEDROCK=key",
		"AWS_SHARED_CREDENTIALS_FILE="+tb.TempFile(t, "[ai]\naws_access_key_id = models\naws_secret_access_key = key"))
	cfg := bedrock
	cfg.Profile = "ai"
	c := connect(t, cfg, echoToken)
	_, got := c.ask(t, anyModel)
	tb.Contains(t, "the signature", got, "Credential=models/")
	tb.Equal(t, "the API key", c.Key, "")
}

func TestKeysThatChangeInTheirFile(t *testing.T) {
	file := tb.TempFile(t, "")
	tb.Setenv(t, "AWS_SHARED_CREDENTIALS_FILE="+file)
	c := connect(t, bedrock, func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "Credential=fresh/") {
			w.Header().Set("X-Amzn-Errortype", "ExpiredTokenException")
			w.WriteHeader(http.StatusForbidden)
		}
	})
	for _, step := range []struct {
		id     string
		status int
	}{{"", 401}, {"stale", 401}, {"fresh", 200}} {
		if step.id != "" {
			tb.Check(t, os.WriteFile(file, []byte("[default]\naws_secret_access_key = key\naws_access_key_id = "+step.id), 0o600))
		}
		status, _ := c.ask(t, anyModel)
		tb.Equal(t, "with the keys "+step.id, status, step.status)
	}
}

func TestAzureIdentity(t *testing.T) {
	withCredentials(t)
	_, got := connect(t, azure, echoToken).ask(t, anyModel)
	tb.Equal(t, "the token", got, "Bearer "+cloudtest.Token)
}

// A user's file is what "gcloud auth application-default login" leaves.
func TestTokenIsRenewedEarly(t *testing.T) {
	var issued atomic.Int64
	release := make(chan struct{})
	oauth := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		n := issued.Add(1)
		if n > 1 {
			<-release
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": "token%d ", "expires_in": %d}`, n, n*n*n*170)
	}))
	defer oauth.Close()
	tb.Setenv(t, "GOOGLE_APPLICATION_CREDENTIALS="+tb.TempFile(t,
		`{"type": "authorized_user", "refresh_token": "made-up", "quota_project_id": ", paid for", "token_uri": "`+oauth.URL+`"}`))
	c := connect(t, gemini, echoToken)
	sent := func() string { _, got := c.ask(t, anyModel); return got }
	for range 3 { // The later ones do not wait for the renewal.
		tb.Equal(t, "the token", sent(), "Bearer token1, paid for")
	}
	close(release)
	tb.Eventually(t, "the new token is sent", func() bool { return strings.Contains(sent(), "token2") })
	tb.Equal(t, "tokens", issued.Load(), 2)
}

func TestNoCredentials(t *testing.T) {
	tb.Setenv(t)
	for _, cfg := range []cloud.Config{azure, bedrock, gemini} {
		status, body := connect(t, cfg, echoToken).ask(t, anyModel)
		tb.Equal(t, cfg.Cloud, status, http.StatusUnauthorized)
		tb.Contains(t, cfg.Cloud, body, "the server has no credentials for")
	}
}

func TestSourceIsDown(t *testing.T) {
	tb.Setenv(t, cloudtest.Credentials(t, func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, "account 123456789012", http.StatusBadGateway)
		return true
	})...)
	status, body := connect(t, bedrock, echoToken).ask(t, anyModel)
	tb.Equal(t, "the status", status, http.StatusServiceUnavailable)
	tb.Contains(t, "the error", body, `"the server cannot get credentials for AWS at the moment. Its log has the cause"`)
}

func TestCancelWhileTheSourceHangs(t *testing.T) {
	for _, cfg := range []cloud.Config{bedrock, claude} {
		ctx, cancel := context.WithCancel(t.Context())
		release := make(chan struct{})
		tb.Setenv(t, cloudtest.Credentials(t, func(http.ResponseWriter, *http.Request) bool {
			cancel()
			<-release
			return false
		})...)
		c := connect(t, cfg, echoToken)
		req := tb.Must(http.NewRequestWithContext(ctx, http.MethodPost, c.URL+"/v1/messages", strings.NewReader(`{"model": "`+anyModel+`"}`)))(t)
		_, err := c.transport.RoundTrip(req) //nolint:bodyclose // There is no response.
		close(release)
		tb.Equal(t, "it was cancelled", errors.Is(err, context.Canceled), true)
		status, _ := c.ask(t, anyModel)
		tb.Equal(t, "the next call", status, http.StatusOK)
	}
}
