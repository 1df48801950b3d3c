// Record makes each call twice with its maker's own SDK, as to the plain API and as to the cloud, and prints both
// requests. Nothing is sent. It is a module of its own, since the SDKs take minutes to compile.
//
//	go run . > ../makers.json
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"os"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/httptransport"
	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/bedrock"
	claudeoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/vertex"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/azure"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/genai"
)

// The tests use the same made-up values.
const (
	key     = "made-up-key"
	token   = "made-up-token"
	project = "made-up-project"
	profile = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/abc"
	prompt  = "Say <é> & stop."
)

type request struct {
	Method, URL string
	Header      http.Header
	Body        string
}

// A recorder keeps the last request, and fails it.
type recorder struct{ last request }

func (r *recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	r.last = request{req.Method, req.URL.String(), req.Header, string(body)}
	return nil, errors.Join(err, context.Canceled)
}

type pair struct{ Plain, Cloud request }

var (
	ctx    = context.Background()
	wire   = new(recorder)
	client = &http.Client{Transport: wire}
	pairs  = make(map[string]pair)
)

func record[Client any](name string, plain, cloud Client, call func(Client)) {
	pairs[name] = pair{sent(func() { call(plain) }), sent(func() { call(cloud) })}
}

func sent(call func()) request {
	wire.last = request{}
	if call(); wire.last.URL == "" {
		log.Fatal("an SDK made no request")
	}
	return wire.last
}

func main() {
	os.Clearenv()
	recordClaude()
	recordAzure()
	recordGemini()
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "\t")
	out.SetEscapeHTML(false)
	if err := out.Encode(pairs); err != nil {
		log.Fatal(err)
	}
}

func recordClaude() {
	open := func(o claudeoption.RequestOption) anthropic.Client {
		return anthropic.NewClient(claudeoption.WithoutEnvironmentDefaults(), claudeoption.WithHTTPClient(client), claudeoption.WithMaxRetries(0), o)
	}
	messages := []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(prompt))}
	beta := claudeoption.WithHeader("Anthropic-Beta", "context-1m-2025-08-07,interleaved-thinking-2025-05-14")
	stream := func(model string) func(anthropic.Client) {
		return func(c anthropic.Client) {
			c.Messages.NewStreaming(ctx, anthropic.MessageNewParams{Model: anthropic.Model(model), MaxTokens: 9, Messages: messages}, beta)
		}
	}
	whole := func(model string) func(anthropic.Client) {
		return func(c anthropic.Client) {
			_, _ = c.Messages.New(ctx, anthropic.MessageNewParams{Model: anthropic.Model(model), MaxTokens: 9, Messages: messages})
		}
	}
	count := func(c anthropic.Client) {
		_, _ = c.Messages.CountTokens(ctx, anthropic.MessageCountTokensParams{Model: "claude-sonnet-4-6", Messages: messages})
	}
	plain := open(claudeoption.WithAPIKey(key))

	const haiku = "eu.anthropic.claude-haiku-4-5-20251001-v1:0"
	keys := aws.Config{Region: "eu-west-1", Credentials: credentials.NewStaticCredentialsProvider("made-up-id", "made-up-secret", token)}
	signed := open(bedrock.WithConfig(keys))
	record("bedrock/stream", plain, signed, stream(haiku))
	record("bedrock/whole", plain, signed, whole(haiku))
	record("bedrock/profile", plain, signed, stream(profile))
	record("bedrock/key", plain, open(bedrock.WithConfig(aws.Config{Region: keys.Region, BearerAuthTokenProvider: bedrock.NewStaticBearerTokenProvider(key)})), stream(haiku))

	// Anthropic's SDK does not count tokens on Bedrock, so AWS's is given the body that it would send for a reply.
	body := sent(func() {
		_, _ = signed.Messages.New(ctx, anthropic.MessageNewParams{Model: haiku, MaxTokens: 1, Messages: messages})
	}).Body
	runtime := bedrockruntime.New(bedrockruntime.Options{Region: keys.Region, Credentials: keys.Credentials, HTTPClient: client, Retryer: aws.NopRetryer{}})
	pairs["bedrock/count"] = pair{sent(func() { count(plain) }), sent(func() {
		_, _ = runtime.CountTokens(ctx, &bedrockruntime.CountTokensInput{
			ModelId: new("anthropic.claude-sonnet-4-6"),
			Input:   &types.CountTokensInputMemberInvokeModel{Value: types.InvokeModelTokensRequest{Body: []byte(body)}},
		})
	})}

	in := func(region string) anthropic.Client {
		return open(vertex.WithCredentials(ctx, region, project, &google.Credentials{TokenSource: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})}))
	}
	record("vertex-claude/stream", plain, in("global"), stream("claude-haiku-4-5@20251001"))
	record("vertex-claude/whole", plain, in("us-east5"), whole("claude-sonnet-4-6"))
	record("vertex-claude/count", plain, in("eu"), count)
}

func recordAzure() {
	plain := openai.NewClient(option.WithHTTPClient(client), option.WithMaxRetries(0), option.WithAPIKey(key))
	cloud := openai.NewClient(option.WithHTTPClient(client), option.WithMaxRetries(0),
		azure.WithEndpoint("https://made-up.openai.azure.com", "2025-04-01-preview"), azure.WithAPIKey(key))
	record("azure/stream", plain, cloud, func(c openai.Client) {
		c.Responses.NewStreaming(ctx, responses.ResponseNewParams{Model: "my-deployment", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String(prompt)}})
	})
	record("azure/compact", plain, cloud, func(c openai.Client) {
		_, _ = c.Responses.Compact(ctx, responses.ResponseCompactParams{Model: "my-deployment"})
	})
}

type fixedToken struct{}

func (fixedToken) Token(context.Context) (*auth.Token, error) { return &auth.Token{Value: token}, nil }

func recordGemini() {
	open := func(config genai.ClientConfig) *genai.Client {
		c, err := genai.NewClient(ctx, &config)
		if err != nil {
			log.Fatal(err)
		}
		return c
	}
	keys, authorized := auth.NewCredentials(&auth.CredentialsOptions{TokenProvider: fixedToken{}}), *client
	if err := httptransport.AddAuthorizationMiddleware(&authorized, keys); err != nil {
		log.Fatal(err)
	}
	in := func(region string) *genai.Client {
		return open(genai.ClientConfig{Backend: genai.BackendVertexAI, Project: project, Location: region, Credentials: keys, HTTPClient: &authorized})
	}
	plain := open(genai.ClientConfig{Backend: genai.BackendGeminiAPI, APIKey: key, HTTPClient: client, HTTPOptions: genai.HTTPOptions{APIVersion: "v1beta"}}) // as Gemini CLI

	const model = "gemini-2.5-pro"
	contents := append(genai.Text(prompt),
		&genai.Content{Role: "model", Parts: []*genai.Part{{FunctionCall: &genai.FunctionCall{ID: "1", Name: "run"}, ThoughtSignature: []byte("signed")}}},
		&genai.Content{Role: "user", Parts: []*genai.Part{{FunctionResponse: &genai.FunctionResponse{ID: "1", Name: "run", Response: map[string]any{"output": "done"}}}}},
	)
	config := &genai.GenerateContentConfig{
		SystemInstruction: genai.NewContentFromText("Be brief.", "user"), ThinkingConfig: &genai.ThinkingConfig{IncludeThoughts: true},
		Tools: []*genai.Tool{{FunctionDeclarations: []*genai.FunctionDeclaration{{Name: "run", ParametersJsonSchema: map[string]any{"type": "object"}}}}},
	}
	record("vertex-gemini/stream", plain, in("global"), func(c *genai.Client) {
		for range c.Models.GenerateContentStream(ctx, model, contents, config) {
		}
	})
	record("vertex-gemini/whole", plain, in("us-east5"), func(c *genai.Client) { _, _ = c.Models.GenerateContent(ctx, model, contents, config) })
	record("vertex-gemini/count", plain, in("eu"), func(c *genai.Client) { _, _ = c.Models.CountTokens(ctx, model, contents, nil) })
}
