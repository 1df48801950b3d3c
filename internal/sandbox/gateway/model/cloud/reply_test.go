package cloud_test

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	"github.com/berth/berth/internal/sandbox/gateway/model/cloud"
	"github.com/berth/berth/internal/sandbox/gateway/model/cloud/cloudtest"
	tb "github.com/berth/berth/internal/testbed"
)

func TestStreamsAreNotHeldBack(t *testing.T) {
	withCredentials(t)
	const data = `{"type": "ping", "error": null}`
	event := "event: ping\ndata: " + data + "\n\n"
	for _, cfg := range []cloud.Config{azure, bedrock, claude} {
		read := make(chan struct{})
		c := connect(t, cfg, func(w http.ResponseWriter, r *http.Request) {
			kind, one := "text/event-stream", bytes.NewBufferString(event)
			if cfg.Cloud == "bedrock" {
				kind, one = cloudtest.FramesType, new(bytes.Buffer)
				cloudtest.WriteChunk(one, data)
			}
			w.Header().Set("Content-Type", kind)
			fmt.Fprint(w, one, one.String()[:9])
			_ = http.NewResponseController(w).Flush()
			select {
			case <-read:
				fmt.Fprint(w, one.String()[9:], strings.Repeat(one.String(), 5000))
			case <-r.Context().Done():
			}
		})
		resp := c.post(t, "/v1/messages", nil, `{"model": "`+anyModel+`", "stream": true}`)
		tb.Equal(t, "the type", resp.Header.Get("Content-Type"), "text/event-stream")
		body := bufio.NewReader(resp.Body)
		tb.Equal(t, "the first event", string(tb.Must(body.Peek(len(event)))(t)), event)
		close(read)
		tb.Equal(t, cfg.Cloud+": all came", string(tb.Must(io.ReadAll(body))(t)) == strings.Repeat(event, 5002), true)
	}
}

func TestBrokenFrames(t *testing.T) {
	withCredentials(t)
	var frame bytes.Buffer
	cloudtest.WriteChunk(&frame, `{"type": "ping"}`)
	good := frame.String()
	for bad, want := range map[string]string{
		good[:20]: "unexpected EOF", strings.Replace(good, "padding", "pudding", 1): "checksum", "\x00\x00\x00\x00": "event stream",
	} {
		resp := connect(t, bedrock, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", cloudtest.FramesType)
			fmt.Fprint(w, good, bad)
		}).post(t, "/v1/messages", nil, `{"model": "`+anyModel+`"}`)
		got, err := io.ReadAll(resp.Body)
		tb.Equal(t, "what came before", string(got), "event: ping\ndata: {\"type\": \"ping\"}\n\n")
		tb.Contains(t, "the error", fmt.Sprint(err), want)
	}
}

func answer(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func exception(status int, name, message string) http.HandlerFunc {
	return answer(status, fmt.Sprintf(`{"message": %q}`, message), "X-Amzn-Errortype", name+":http://internal.amazon.com/coral/", "X-Amzn-Requestid", "id-1")
}

func frames(payload string, headers ...string) http.HandlerFunc {
	var body bytes.Buffer
	cloudtest.WriteChunk(&body, `{"type": "message_start"}`)
	cloudtest.WriteFrame(&body, payload, headers...)
	return answer(http.StatusOK, body.String(), "Content-Type", cloudtest.FramesType)
}

func events(data ...string) http.HandlerFunc {
	return answer(http.StatusOK, "data: "+strings.Join(data, "\r\n\r\ndata: ")+"\r\n\r\n", "Content-Type", "text/event-stream")
}

// throughGateway makes a call as a sandbox does, and returns how the gateway judges it, and what the sandbox reads.
func throughGateway(t *testing.T, cfg cloud.Config, handler http.HandlerFunc) (verdict, reply string) {
	server := httptest.NewServer(handler)
	defer server.Close()
	cfg.URL, cfg.Getenv = server.URL, os.Getenv
	route, api := tb.Must(cloud.New(cfg))(t), model.APIByID(cfg.API)
	client := model.NewClient(model.Providers{"c": {Name: "c", API: api, URL: route.URL, Transport: route.Transport}})
	defer client.Close()
	var record model.Record
	proxy := client.NewProxy(model.Grant{
		API: api, Provider: "c", Notice: func(string) {}, Progress: func() {}, Ended: func(r model.Record) { record = r },
	}, func() bool { return false }, func(string) {})
	endpoint, body := map[string]string{"openai": "/responses", "anthropic": "/v1/messages"}[cfg.API], `{"model": "`+anyModel+`", "stream": true}`
	if endpoint == "" {
		endpoint, body = "/v1beta/models/m:streamGenerateContent?alt=sse", "{}"
	}
	w := httptest.NewRecorder()
	proxy.ServeHTTP(w, httptest.NewRequest(http.MethodPost, api.Path+endpoint, strings.NewReader(body)))
	e, ok := errors.AsType[*model.Error](proxy.Failure())
	if !ok {
		t.Fatalf("the failure is %v, and the reply %s", proxy.Failure(), w.Body)
	}
	return fmt.Sprintf("%s rejected=%t overflow=%t finish=%s id=%s: %v", fault.Code(e), e.Rejected, e.Overflow, cmp.Or(e.Finish, "none"), record.RequestID, e), w.Body.String()
}

func TestGatewayReadsErrors(t *testing.T) {
	withCredentials(t)
	const (
		role   = "arn:aws:sts::123456789012:assumed-role/private/i-1"
		guid   = "0a1b2c3d-0000-1111-2222-333344445555"
		denied = `Permission 'aiplatform.endpoints.predict' denied on resource '//aiplatform.googleapis.com/projects/` + cloudtest.Project + `/locations/global'`
	)
	for _, c := range []struct {
		cfg     cloud.Config
		handler http.HandlerFunc
		want    []string
	}{
		{bedrock, exception(429, "ThrottlingException", "Too many tokens."), []string{"model_rate_limited", "id=id-1", "Too many tokens."}},
		{bedrock, exception(400, "ServiceQuotaExceededException", "Over the quota of 123456789012."), []string{"model_rate_limited"}},
		{bedrock, exception(424, "ModelErrorException", ""), []string{"model_unavailable", "ModelErrorException"}},
		{bedrock, exception(403, "ExpiredTokenException", "The token has expired"), []string{"model_auth", "has expired"}},
		{bedrock, exception(403, "AccessDeniedException", "User: "+role+" is not authorized to perform: bedrock:InvokeModel"), []string{"model_auth", "User: [account] is not"}},
		{bedrock, exception(403, "InvalidSignatureException", "No match for "+cloudtest.Token+".\n\nThe Canonical String was private"), []string{"model_auth", "No match"}},
		{bedrock, exception(400, "ValidationException", "The provided model identifier is invalid."), []string{"model_error rejected=false", "404"}},
		{bedrock, exception(400, "ValidationException", "Input is too long for requested model."), []string{"model_error rejected=true overflow=true"}},
		{bedrock, answer(502, "<html>private</html>"), []string{"model_unavailable", "Bad Gateway"}},
		{bedrock, frames(`{"message": "Slow down, `+role+`"}`, ":message-type", "exception", ":exception-type", "throttlingException"), []string{"model_rate_limited", "Slow down"}},
		{bedrock, frames(`{"originalMessage": "It broke"}`, ":message-type", "exception", ":exception-type", "modelStreamErrorException"), []string{"model_unavailable", "It broke"}},
		{bedrock, frames("", ":message-type", "error", ":error-code", "InternalFailure", ":error-message", "It broke"), []string{"model_unavailable", "It broke"}},

		{claude, answer(403, `[{"error": {"code": 403, "message": "`+denied+` for private@x.iam.gserviceaccount.com"}}]`), []string{"model_auth", "endpoints.predict"}},
		{claude, answer(400, `{"error": {"code": 400, "message": "The model is not servable in region global."}}`), []string{"model_error rejected=false"}},
		{claude, answer(413, `{"type": "error", "error": {"type": "invalid_request_error", "message": "Prompt is too long"}}`, "Request-Id", "id-1"), []string{"overflow=true", "id=id-1"}},
		{claude, events(`{"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}`), []string{"model_unavailable", "Overloaded"}},
		{gemini, answer(403, `{"error": {"message": "The API is off in project `+cloudtest.Project+`", "details": [{"metadata": {"containerInfo": "private"}}]}}`), []string{"model_auth", "is off"}},
		{gemini, answer(400, `{"error": {"message": "Unable to submit request because the input token count is 9 but model only supports up to 8"}}`), []string{"overflow=true"}},
		{gemini, answer(200, "{\n \"error\": {\"code\": 429, \"message\": \"Exhausted in "+cloudtest.Project+"\"}\n}\n", "Content-Type", "text/event-stream"), []string{"model_rate_limited", "Exhausted"}},

		{azure, answer(401, `{"statusCode": 401, "message": "The principal `+guid+` lacks a right at private.openai.azure.com"}`, "Apim-Request-Id", "id-1"), []string{"model_auth", "lacks a right", "id=id-1"}},
		{azure, answer(404, `{"error": {"code": "DeploymentNotFound", "message": "No such deployment."}}`), []string{"model_error rejected=false"}},
		{azure, answer(400, `{"error": {"code": "content_filter", "message": "Filtered."}}`), []string{"finish=content"}},
		{azure, answer(400, `{"error": {"code": "context_length_exceeded", "message": "Too much."}}`), []string{"overflow=true"}},
		{azure, events(`{"type": "response.failed", "response": {"error": null, "usage": null}}`, `{"type": "error", "error": {"type": "too_many_requests", "message": "Wait."}}`), []string{"model_rate_limited", "Wait."}},
		{azure, events(`{"type": "response.failed", "response": {"error": {"code": "no_capacity", "message": "Busy, ` + guid + `"}}}`), []string{"model_unavailable", "Busy"}},
	} {
		verdict, reply := throughGateway(t, c.cfg, c.handler)
		tb.Contains(t, c.cfg.Cloud, verdict, c.want...)
		for _, secret := range []string{"123456789012", "private", guid, cloudtest.Project, cloudtest.Token} {
			if strings.Contains(verdict+reply, secret) {
				t.Errorf("%q shows in %s, or in %s", secret, verdict, reply)
			}
		}
	}
}

func TestAdviceToWaitIsKept(t *testing.T) {
	withCredentials(t)
	for _, handler := range []http.HandlerFunc{
		answer(429, "{}", "Retry-After", "7"), answer(429, `{"error": {"details": [{"reason": "busy"}, {"retryDelay": "7s"}]}}`),
	} {
		resp := connect(t, gemini, handler).post(t, "/v1beta/models/m:generateContent", nil, "{}")
		tb.Equal(t, "the wait", resp.Header.Get("Retry-After"), "7")
	}
}

func TestAzuresErrorInAStreamOfChatCompletions(t *testing.T) {
	client := connect(t, azure, events(`{"error": {"code": "no_capacity", "message": "Busy at private.openai.azure.com"}}`))
	resp := client.post(t, "/chat/completions", http.Header{"Api-Key": {"key"}}, "{}")
	tb.Contains(t, "the stream", string(tb.Must(io.ReadAll(resp.Body))(t)), `"code":"server_is_overloaded"`, "Busy at [account]")
}
