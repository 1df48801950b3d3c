package cloud

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/tidwall/gjson"

	"github.com/berth/berth/internal/base/awskeys"
)

// bedrock is Claude on Amazon Bedrock, by its InvokeModel API.
type bedrock struct {
	region string
	listed map[string]string // the ids that the operator has chosen, by the name that a call has
	chain  *awskeys.Chain
	source source
	signer *v4.Signer
}

func newBedrock(cfg Config) (*Route, error) {
	region := cmp.Or(cfg.Region, cfg.variable("AWS_REGION"), cfg.variable("AWS_DEFAULT_REGION"))
	if !regionName.MatchString(region) {
		return nil, fmt.Errorf(`region, or else AWS_REGION, must be one such as "us-east-1", not %q`, region)
	}
	if strings.HasPrefix(cfg.Model, "arn:") {
		return nil, errors.New("model cannot be an ARN, since tenants and sandboxes read it: give it a name in models")
	}
	models, listed := hideARNs(cfg)
	own := strings.TrimRight(cfg.variable("AWS_ENDPOINT_URL_BEDROCK_RUNTIME"), "/") // AWS_ENDPOINT_URL is more likely meant for the bucket.
	r := &Route{URL: cmp.Or(cfg.URL, own, "https://bedrock-runtime."+region+".amazonaws.com"), KeyHeader: "Authorization", Models: models}
	if cfg.Profile == "" {
		r.Key = cfg.variable("AWS_BEARER_TOKEN_BEDROCK")
	}
	r.service = &bedrock{
		region: region, listed: listed, signer: v4.NewSigner(),
		chain:  awskeys.New(cfg.Getenv, awskeys.Options{Region: region, Profile: cfg.Profile}),
		source: source{cloud: "AWS", advice: "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or a profile, or give it a role"},
	}
	return r, nil
}

// hideARNs returns the provider's models with a stand-in for each ARN, and the id behind each name that the operator has chosen.
// An ARN goes by the name that is mapped to it, which also finds its price.
func hideARNs(cfg Config) (models, ids map[string]string) {
	models, ids = make(map[string]string), make(map[string]string)
	if !plainClaude.MatchString(cfg.Model) {
		ids[cfg.Model] = cfg.Model
	}
	for name, id := range cfg.Models {
		switch models[name] = id; {
		case plainClaude.MatchString(id):
			continue
		case strings.HasPrefix(id, "arn:") && name == "*":
			models[name] = path.Base(id)
		case strings.HasPrefix(id, "arn:"):
			models[name] = name
		}
		ids[models[name]] = id
	}
	return models, ids
}

var (
	plainClaude = regexp.MustCompile(`^claude-[a-z0-9-]+$`)
	// bedrockClaude matches the id of a public model, which may begin with the geography that serves it. Any other id
	// could be that of the account's own profiles, prompts or provisioned models.
	bedrockClaude = regexp.MustCompile(`^(?:[a-z-]+\.)?(anthropic\.claude-[a-z0-9-]+(?::\w+)*)$`)
)

// modelID returns Bedrock's id for a model, or "" if a sandbox may not name it.
func (b *bedrock) modelID(model string) string {
	switch {
	case b.listed[model] != "":
		return b.listed[model]
	case bedrockClaude.MatchString(model):
		return model
	case !plainClaude.MatchString(model):
		return ""
	}
	switch name, date := splitDate(model); {
	case date != "":
		model = name + "-" + date + "-v1:0"
	case name == "claude-opus-4-6":
		model += "-v1"
	}
	return b.geography() + ".anthropic." + model
}

// geography returns the prefix of the region's inference profiles, through which alone Bedrock serves recent models on demand.
func (b *bedrock) geography() string {
	switch area, _, _ := strings.Cut(b.region, "-"); {
	case strings.HasPrefix(b.region, "us-gov-"):
		return "us-gov"
	case area == "us", area == "eu":
		return area
	case b.region == "ap-northeast-1", b.region == "ap-northeast-3":
		return "jp"
	case b.region == "ap-southeast-2", b.region == "ap-southeast-4":
		return "au"
	}
	return "global"
}

func (b *bedrock) translate(c *call) *failure {
	request := gjson.Parse(c.body)
	model := request.Get("model").Str
	id := b.modelID(model)
	if id == "" {
		return unknownModel(model, "claude-sonnet-4-6 or us.anthropic.claude-sonnet-4-6")
	}
	changes := c.adaptClaude(request, "bedrock-2023-05-31")
	changes["model"], changes["stream"] = "", ""
	known := bedrockBetas
	if strings.Contains(id, "claude-opus-4-5") { // Only this model takes an effort as a beta.
		known = append([]string{effortBeta}, known...)
	}
	if betas := c.takeBetas(known); betas != nil {
		changes["anthropic_beta"] = `["` + strings.Join(betas, `","`) + `"]`
	}
	c.Header.Set("Accept", "application/json") // the type of each chunk
	switch {
	case c.counts: // It takes a whole request for a reply, and a model's id with no geography.
		changes["max_tokens"] = fmt.Sprint(request.Get("thinking.budget_tokens").Int() + 1)
		body := base64.StdEncoding.EncodeToString([]byte(changes.applyTo(request)))
		c.redirect("/model/"+url.PathEscape(bedrockClaude.ReplaceAllString(id, "$1"))+"/count-tokens", `{"input":{"invokeModel":{"body":"`+body+`"}}}`)
	case request.Get("stream").Bool():
		c.redirect("/model/"+url.PathEscape(id)+"/invoke-with-response-stream", changes.applyTo(request))
	default:
		c.redirect("/model/"+url.PathEscape(id)+"/invoke", changes.applyTo(request))
	}
	return nil
}

func (b *bedrock) authorize(c *call) (forget func(), _ *failure) {
	keys, err := b.chain.Retrieve(c.Context())
	if noKeys, ok := errors.AsType[*awskeys.Error](err); ok {
		return nil, b.source.failed(c, err, noKeys.Status)
	}
	b.source.worked.Store(true)
	c.secrets = append(c.secrets, keys.SessionToken)
	c.Header.Del("X-Amz-Security-Token") // of an earlier attempt
	sum := sha256.Sum256([]byte(c.body))
	if err := b.signer.SignHTTP(c.Context(), keys, c.Request, hex.EncodeToString(sum[:]), "bedrock", b.region, time.Now()); err != nil {
		return nil, b.source.failed(c, err, 0)
	}
	return b.chain.Invalidate, nil
}
