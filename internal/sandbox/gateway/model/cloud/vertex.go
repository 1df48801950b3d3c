package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/compute/metadata"
	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
)

// vertex is Claude or Gemini on Google's Vertex AI.
type vertex struct {
	*tokens
	claude     bool
	publishers string // the path below the API's version at which the makers' models are
}

var (
	projectName = regexp.MustCompile(`^[a-z0-9][a-z0-9.:-]*$`)
	// vertexModel matches a name that stays below its maker's path, where nothing is the account's own.
	vertexModel = regexp.MustCompile(`^\w[\w.@-]*$`)
)

func newVertex(cfg Config) (*Route, error) {
	region := cmp.Or(cfg.Region, cfg.variable("GOOGLE_CLOUD_LOCATION"), "global")
	project := cmp.Or(cfg.Project, cfg.variable("GOOGLE_CLOUD_PROJECT"))
	switch {
	case !regionName.MatchString(region):
		return nil, fmt.Errorf(`region, or else GOOGLE_CLOUD_LOCATION, must be one such as "global" or "us-east5", not %q`, region)
	case !projectName.MatchString(project):
		return nil, fmt.Errorf(`project, or else GOOGLE_CLOUD_PROJECT, must be an id such as "my-project", not %q`, project)
	}
	v := &vertex{claude: cfg.API == "anthropic", publishers: "/projects/" + project + "/locations/" + region + "/publishers", tokens: &tokens{
		source:   source{cloud: "Google Cloud", advice: "set GOOGLE_APPLICATION_CREDENTIALS, sign in with gcloud, or give it a service account"},
		fetch:    func(ctx context.Context) (*token, error) { return googleToken(ctx, cfg) },
		statusOf: googleStatus,
	}}
	base := strings.TrimSuffix(strings.TrimSuffix(cfg.URL, "/v1"), "/v1beta1")
	r := &Route{URL: cmp.Or(base, "https://"+vertexHost(region)), KeyHeader: "X-Goog-Api-Key", Models: cfg.Models, service: v, project: project}
	if v.claude { // It takes no API key, but an access token will do as one.
		r.KeyHeader = "Authorization"
	}
	return r, nil
}

func vertexHost(region string) string {
	switch region {
	case "global":
		return "aiplatform.googleapis.com"
	case "us", "eu":
		return "aiplatform." + region + ".rep.googleapis.com"
	}
	return region + "-aiplatform.googleapis.com"
}

// googleToken goes through the Application Default Credentials afresh, so a key's file can be replaced while the server runs.
func googleToken(ctx context.Context, cfg Config) (*token, error) {
	ctx = context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Timeout: tokenTimeout}) // A service account's request takes no context.
	found, err := google.FindDefaultCredentials(ctx, "https://www.googleapis.com/auth/cloud-platform")
	if err != nil {
		return nil, err
	}
	got, err := found.TokenSource.Token()
	if err != nil {
		return nil, err
	}
	t := &token{value: got.AccessToken, expires: got.Expiry}
	if payer := cmp.Or(cfg.variable("GOOGLE_CLOUD_QUOTA_PROJECT"), gjson.GetBytes(found.JSON, "quota_project_id").Str); payer != "" {
		t.header = http.Header{"X-Goog-User-Project": {payer}}
	}
	return t, nil
}

func googleStatus(err error) int {
	if e, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return e.Response.StatusCode
	}
	if e, ok := errors.AsType[*metadata.Error](err); ok {
		return e.Code
	}
	return 0
}

func (v *vertex) translate(c *call) *failure {
	if v.claude {
		return v.translateClaude(c)
	}
	escaped, method, _ := strings.Cut(strings.TrimPrefix(c.endpoint, "/v1beta/models/"), ":")
	model, _ := url.PathUnescape(escaped)
	if !vertexModel.MatchString(model) || !vertexModel.MatchString(method) {
		return unknownModel(model, "gemini-2.5-pro")
	}
	c.redirect("/v1beta1"+v.publishers+"/google/models/"+model+":"+method, c.body)
	return nil
}

func (v *vertex) translateClaude(c *call) *failure {
	request := gjson.Parse(c.body)
	model := request.Get("model").Str
	if !vertexModel.MatchString(model) {
		return unknownModel(model, "claude-sonnet-4-6")
	}
	if name, date := splitDate(model); date != "" {
		model = name + "@" + date
	}
	changes, betas := c.adaptClaude(request, "vertex-2023-10-16"), c.takeBetas(vertexBetas)
	if strings.Contains(request.Get("tools.#.type").Raw, "web_search") && !slices.Contains(betas, searchBeta) {
		betas = append(betas, searchBeta)
	}
	if betas != nil {
		c.Header.Set("Anthropic-Beta", strings.Join(betas, ","))
	}
	target := model + ":rawPredict"
	switch changes["model"] = ""; {
	case c.counts:
		target, changes["model"] = "count-tokens:rawPredict", quote(model)
	case request.Get("stream").Bool():
		target = model + ":streamRawPredict"
	}
	c.redirect("/v1"+v.publishers+"/anthropic/models/"+target, changes.applyTo(request))
	return nil
}

func (v *vertex) accept(c *call, resp *http.Response) error {
	editErrors(resp, func(event []byte, data gjson.Result) []byte {
		e := data.Get("error")
		if !e.IsObject() {
			return event
		}
		return vertexFailure(cmp.Or(int(e.Get("code").Int()), statusOfType(e.Get("type").Str)), e).event(c)
	})
	return nil
}

// explain reads an error of Google's or Anthropic's, which for a stream may be in a list.
func (v *vertex) explain(status int, _ http.Header, body []byte) *failure {
	parsed := gjson.ParseBytes(body)
	if parsed.IsArray() {
		parsed = parsed.Get("0")
	}
	return vertexFailure(status, parsed.Get("error"))
}

// vertexFailure leaves out an error's details, which name the project.
func vertexFailure(status int, e gjson.Result) *failure {
	f := &failure{status: status, message: e.Get("message").Str, wait: strings.TrimSuffix(e.Get("details.#.retryDelay|0").Str, "s")}
	switch {
	case strings.Contains(e.Raw, "API_KEY_INVALID"):
		f.status = http.StatusUnauthorized
	case strings.Contains(f.message, "is not servable in region"):
		f.status = http.StatusNotFound
	}
	return f
}
