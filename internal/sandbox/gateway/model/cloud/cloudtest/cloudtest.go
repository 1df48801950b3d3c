// Package cloudtest stands in for the clouds, on loopback. It checks a call's credentials and form, and has a model of the plain API answer it.
package cloudtest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// The made-up account. Token is each cloud's access token, and AWS's session token.
const (
	Key       = "made-up-key"
	Token     = "made-up-token"
	Project   = "made-up-project"
	awsID     = "made-up-id"
	awsSecret = "made-up-secret"
)

// Credentials starts a service that gives each cloud's credentials, as a machine there has, and returns the variables that lead to it.
// watch, if set, sees each request first, and reports whether it has answered it.
func Credentials(t testing.TB, watch func(http.ResponseWriter, *http.Request) bool) []string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		expires := time.Now().Add(time.Hour)
		switch google := r.Header.Get("Metadata-Flavor") == "Google"; {
		case google && strings.HasSuffix(r.URL.Path, "/project-id"):
			fmt.Fprint(w, Project)
		case watch != nil && watch(w, r):
		case r.URL.Path == "/aws":
			fmt.Fprintf(w, `{"AccessKeyId": %q, "SecretAccessKey": %q, "Token": %q, "Expiration": %q}`, awsID, awsSecret, Token, expires.Format(time.RFC3339))
		case r.URL.Path == "/azure" && r.FormValue("resource") == "https://cognitiveservices.azure.com":
			fmt.Fprintf(w, `{"access_token": %q, "expires_on": "%d", "token_type": "Bearer"}`, Token, expires.Unix())
		case google && r.FormValue("scopes") == "https://www.googleapis.com/auth/cloud-platform":
			fmt.Fprintf(w, `{"access_token": %q, "expires_in": 3600, "token_type": "Bearer"}`, Token)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return []string{
		"HOME=" + t.TempDir(), "AWS_CONTAINER_CREDENTIALS_FULL_URI=" + server.URL + "/aws",
		"AZURE_TOKEN_CREDENTIALS=ManagedIdentityCredential", "IDENTITY_ENDPOINT=" + server.URL + "/azure", "IDENTITY_HEADER=made-up",
		"GOOGLE_APPLICATION_CREDENTIALS=", "GCE_METADATA_HOST=" + server.Listener.Addr().String(),
	}
}

// A call is a request to a cloud.
type call struct {
	*http.Request
	w     http.ResponseWriter
	body  []byte
	model http.Handler
}

// Serve starts all the clouds in front of a model, and returns their URL.
func Serve(t testing.TB, model http.Handler) string {
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(call){
		"/openai/v1/responses":                       call.azure,
		"/openai/v1/chat/completions":                call.azure,
		"/model/{model}/invoke-with-response-stream": call.bedrock,
		"/v1/projects/" + Project + "/locations/global/publishers/anthropic/models/{target}":   call.vertexClaude,
		"/v1beta1/projects/" + Project + "/locations/global/publishers/google/models/{target}": call.vertexGemini,
	} {
		mux.HandleFunc("POST "+pattern, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			serve(call{r, w, body, model})
		})
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func (c call) pass(w http.ResponseWriter, path string, body []byte) {
	c.URL.Path, c.Body = path, io.NopCloser(bytes.NewReader(body))
	c.model.ServeHTTP(w, c.Request)
}

func (c call) refuse(status int, message string) {
	c.w.WriteHeader(status)
	fmt.Fprintf(c.w, `{"error": {"code": %d, "message": %q}}`, status, message)
}

func (c call) hasToken() bool {
	ok := c.Header.Get("Authorization") == "Bearer "+Token
	if !ok {
		c.refuse(http.StatusUnauthorized, "no valid token")
	}
	return ok
}

func (c call) azure() {
	if c.w.Header().Set("Apim-Request-Id", "azure-id"); c.Header.Get("Api-Key") == Key || c.hasToken() {
		c.pass(c.w, strings.TrimPrefix(c.URL.Path, "/openai"), c.body)
	}
}

func (c call) vertexGemini() {
	if c.hasToken() {
		c.pass(c.w, "/v1beta/models/"+c.PathValue("target"), c.body)
	}
}

func (c call) vertexClaude() {
	model, streams := strings.CutSuffix(c.PathValue("target"), ":streamRawPredict")
	switch problem := c.checkClaude("vertex-2023-10-16", c.Header.Get("Anthropic-Beta"), "model"); {
	case !c.hasToken():
	case !streams || problem != "":
		c.refuse(http.StatusBadRequest, problem)
	default:
		c.w.Header().Set("Request-Id", "vertex-id")
		c.pass(c.w, "/v1/messages", c.plainClaude(model))
	}
}

// firstParty matches what Claude Code sends to Anthropic, and not to a cloud.
var firstParty = regexp.MustCompile(`context.management|mid-conversation-tool-changes|"defer_loading"|"tool_(addition|removal)"|beta=true`)

// checkClaude returns why a cloud would refuse the call, if it would.
func (c call) checkClaude(version, betas string, absent ...string) (problem string) {
	for _, name := range absent {
		if gjson.GetBytes(c.body, name).Exists() {
			return name + ": Extra inputs are not permitted"
		}
	}
	if gjson.GetBytes(c.body, "anthropic_version").Str != version {
		return "Invalid API version"
	}
	if found := firstParty.FindString(betas + c.URL.RawQuery + string(c.body)); found != "" {
		return found + " is not supported"
	}
	return ""
}

func (c call) plainClaude(model string) []byte {
	var request map[string]any
	_ = json.Unmarshal(c.body, &request)
	request["model"], request["stream"] = model, true
	body, _ := json.Marshal(request)
	return body
}
