package cloud

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/tidwall/gjson"
)

// azure is Azure OpenAI. It takes OpenAI's requests as they are, with a deployment's name as the model's.
type azure struct {
	*tokens
	dated bool // It is the API with dated versions, and not v1.
}

const chatEndpoint = "/chat/completions"

var deploymentName = regexp.MustCompile(`^\w[\w.-]{0,199}$`)

func newAzure(cfg Config) (*Route, error) {
	base := strings.TrimSuffix(strings.TrimSuffix(cfg.URL, "/responses"), chatEndpoint) // as Azure's portal shows it
	u, err := url.Parse(base)
	switch {
	case err != nil || base == "":
		return nil, errors.New(`the cloud "azure" needs the resource's url, such as "https://NAME.openai.azure.com"`)
	case strings.Contains(u.Path, "/openai/deployments/"):
		return nil, errors.New("url must end before /openai/deployments: give the deployment's name in model or models")
	case u.Path == "":
		base += "/openai"
	}
	// Only the API with dated versions has none in its path.
	if strings.HasSuffix(base, "/openai") && !strings.Contains(cfg.Query, "api-version=20") {
		base += "/v1"
	}
	chain := sync.OnceValues(func() (*azidentity.DefaultAzureCredential, error) { return azidentity.NewDefaultAzureCredential(nil) })
	return &Route{URL: base, KeyHeader: "Api-Key", Models: cfg.Models, service: azure{dated: strings.HasSuffix(base, "/openai"), tokens: &tokens{
		source: source{cloud: "Azure", advice: "set the provider's key_env, sign in with az, or give it a managed identity"},
		fetch: func(ctx context.Context) (*token, error) {
			credential, err := chain()
			if err != nil {
				return nil, err
			}
			got, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{azureScope(u.Hostname())}})
			return &token{value: got.Token, expires: got.ExpiresOn}, err
		},
		statusOf: azureStatus,
	}}}, nil
}

// azureScope returns what a token must be for, which differs in the clouds of the US government and of China.
func azureScope(host string) string {
	domain := "azure.com"
	for _, other := range []string{"azure.us", "azure.cn"} {
		if strings.HasSuffix(host, "."+other) {
			domain = other
		}
	}
	return "https://cognitiveservices." + domain + "/.default"
}

func azureStatus(err error) int {
	if e, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok && e.RawResponse != nil {
		return e.RawResponse.StatusCode
	}
	return 0
}

// translate moves a call of Chat Completions below its deployment, where the dated API has it.
func (a azure) translate(c *call) *failure {
	if !a.dated || c.endpoint != chatEndpoint {
		return nil
	}
	name := gjson.Get(c.body, "model").Str
	if !deploymentName.MatchString(name) {
		return unknownModel(name, "a deployment's")
	}
	c.redirect("/deployments/"+name+chatEndpoint, c.body)
	return nil
}

func (azure) accept(c *call, resp *http.Response) error {
	editErrors(resp, func(event []byte, data gjson.Result) []byte {
		switch data.Get("type").Str {
		case "error":
			if nested := data.Get("error"); nested.IsObject() {
				data = nested
			}
			return azureFailure(0, data).event(c)
		case "": // Chat Completions
			if cause := data.Get("error"); cause.IsObject() {
				return azureFailure(0, cause).event(c)
			}
		case "response.failed":
			response := data.Get("response")
			if !response.Get("error").IsObject() && !response.Get("usage").IsObject() {
				return nil // At a rate limit the cause follows, in an event of its own.
			}
			cause, _ := json.Marshal(azureFailure(0, response.Get("error")).object(c))
			return newEvent("response.failed", []byte(members{"response": members{"error": string(cause)}.applyTo(response)}.applyTo(data)))
		}
		return event
	})
	return nil
}

func (azure) explain(status int, _ http.Header, body []byte) *failure {
	parsed := gjson.ParseBytes(body)
	if nested := parsed.Get("error"); nested.IsObject() { // API Management's errors are bare.
		parsed = nested
	}
	return azureFailure(status, parsed)
}

// azureFailure reads an error. Inside a stream its status is 0, and the gateway goes by the code, so that must be OpenAI's.
func azureFailure(status int, e gjson.Result) *failure {
	f := &failure{status: status, message: e.Get("message").Str, code: e.Get("code").String()}
	switch {
	case f.code == "no_capacity":
		f.code = "server_is_overloaded"
	case f.code == "429" || f.code == "too_many_requests" || e.Get("type").Str == "too_many_requests":
		f.code = "rate_limit_exceeded"
	case f.code == "" && e.Get("type").Str == "server_error":
		f.code = "server_error"
	}
	return f
}
