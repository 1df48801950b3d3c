package e2e

import (
	"strings"
	"testing"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/sandbox/gateway/model/cloud/cloudtest"
	tb "github.com/berth/berth/internal/testbed"
)

// Each real CLI takes a turn through a mock cloud, with the credentials that a machine there has.
func TestTurnThroughEachCloud(t *testing.T) {
	t.Parallel()
	needBinary(t)
	config := strings.NewReplacer("URL", cloudtest.Serve(t, scriptedModel.Config.Handler), "PROJECT", cloudtest.Project).Replace(`
		[providers]
		azure = { api = "openai", cloud = "azure", url = "URL" }
		azure-key = { api = "openai", cloud = "azure", url = "URL", key_env = "AZURE_KEY" }
		bedrock = { api = "anthropic", cloud = "bedrock", url = "URL", region = "us-east-1" }
		vertex-claude = { api = "anthropic", cloud = "vertex", url = "URL", project = "PROJECT" }
		vertex-gemini = { api = "google", cloud = "vertex", url = "URL", project = "PROJECT" }`)
	s := newBinary(t, append(cloudtest.Credentials(t, nil), "AZURE_KEY="+cloudtest.Key, withConfig(t, config))...)
	for provider, requestID := range map[string]string{
		"azure": "azure-id", "azure-key": "azure-id", "bedrock": "bedrock-id", "vertex-claude": "vertex-id", "vertex-gemini": "",
	} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			chat := s.chat(t, berth.ChatOptions{Provider: provider})
			result := say(t, chat, "SHELL echo found $(env | grep -c -e made-up -e ^AWS_CONTAINER -e ^IDENTITY_ -e ^GCE_) credentials")
			tb.Contains(t, "the text", result.Text(), "found 0 credentials")
			tb.Equal(t, "notices", result.notices(), "")
			calls := tb.Must(chat.Turn(t.Context(), 1))(t).ModelCalls
			if len(calls) < 2 {
				t.Fatalf("the calls are %+v", calls)
			}
			last := calls[len(calls)-1]
			tb.Equal(t, "the last call", []any{last.Provider, last.Status, last.Tries, last.Usage.InputTokens, last.Usage.OutputTokens}, []any{provider, "completed", 1, int64(100), int64(10)})
			tb.Contains(t, "its id", last.RequestID, requestID)
		})
	}
}
