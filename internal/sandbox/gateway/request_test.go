package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	tb "github.com/berth/berth/internal/testbed"
)

func TestOnlyWhatAReplyNeedsPasses(t *testing.T) {
	const passes, needsPublic = "", `needs the network policy "public"`
	block := func(text string) string { return `{"messages":[{"role":"user","content":[` + text + `]}]}` }
	part := func(text string) string { return `{"contents":[{"parts":[` + text + `]}]}` }
	for provider, cases := range map[*model.API]map[string]string{
		model.OpenAI: {
			`{"input":"hi","tools":[{"type":"function","parameters":{"file_id":{"type":"mcp"}}}]}`:          passes,
			`{"store":false,"background":false,"previous_response_id":null,"service_tier":"flex"}`:          passes,
			`{"input":[{"role":"user","content":[{"type":"input_image","image_url":"data:,"}]}]}`:           passes,
			`{"tools":[{"type":"tool_search","execution":"client"}]}`:                                       passes,
			`{"tools":[{"type":"web_search"}]}`:                                                             needsPublic,
			`{"input":[{"type":"additional_tools","tools":[{"type":"web_search"}]}]}`:                       needsPublic,
			`{"tools":[{"type":"function"},{"type":"mcp"}]}`:                                                `the type "mcp" in a model call, at tools[1].`,
			`{"tools":[{"type":"mcp"}],"tools":[]}`:                                                         "mcp",
			`{"tools":[{"type":"function","type":"mcp"}]}`:                                                  "not one type",
			`{"tools":[{"type":"tool_search"}]}`:                                                            "execution",
			`{"tool_choice":{"type":"file_search"}}`:                                                        "file_search",
			`{"input":[{"type":"tool_search_output","tools":[{"type":"code_interpreter"}]}]}`:               "code_interpreter",
			`{"tools":[{"type":"namespace","tools":[{"type":"image_generation"}]}]}`:                        "tools[0].tools[0]",
			`{"previous_response_id":"resp_1"}`:                                                             "previous_response_id",
			`{"input":[{"type":"message","id":"msg_1"}]}`:                                                   "only an id",
			`{"input":[{"type":"configuration_update","service_tier":"priority"}]}`:                         "input[0].service_tier",
			`{"input":[{"type":"configuration_update","reasoning":{"effort":"low"}}]}`:                      passes,
			`{"reasoning":{"mode":"pro"}}`:                                                                  "reasoning.mode",
			`{"conversation":"conv_1"}`:                                                                     "conversation",
			`{"prompt":{"id":"pmpt_1"}}`:                                                                    "prompt",
			`{"input":[{"type":"item_reference","id":"msg_1"}]}`:                                            "item_reference",
			`{"input":[{"id":"msg_1"}]}`:                                                                    "input[0]",
			`{"input":[{"role":"user","content":[{"type":"input_file","file_id":"f"}]}]}`:                   "input_file",
			`{"input":[{"role":"user","content":[{"type":"input_image","file_id":"f"}]}]}`:                  "file_id",
			`{"input":[{"type":"function_call_output","output":[{"type":"input_image","image_url":"/"}]}]}`: "a data URL",
			`{"service_tier":"priority"}`:                                                                   `"priority" in a model call, at service_tier`,
			`{"store":true}`:                                                                                "store",
			`{"\u0062ackground":true}`:                                                                      "background",
			`{"Background":true}`:                                                                           "Background",
			`{"model":"m"} {"background":true}`:                                                             "not JSON",
		},
		model.Anthropic: {
			`{"system":"s","tools":[{"name":"n","input_schema":{"type":"object"}}]}`:                                passes,
			`{"messages":[{"role":"assistant","content":[{"type":"new","input":{"source":"a"}}]}]}`:                 passes,
			block(`{"type":"tool_result","content":[{"type":"image","source":{"type":"base64"}}]}`):                 passes,
			`{"tools":[{"type":"web_search_20250305"}]}`:                                                            needsPublic,
			`{"tools":[{"type":"web_fetch_20250910"}]}`:                                                             "web_fetch_20250910",
			`{"tools":[{"type":"code_execution_20250825"}]}`:                                                        "code_execution",
			`{"mcp_servers":[{"type":"url"}]}`:                                                                      "mcp_servers",
			`{"container":"container_1"}`:                                                                           "container",
			`{"speed":"fast"}`:                                                                                      "speed",
			block(`{"type":"container_upload","file_id":"f"}`):                                                      "container_upload",
			block(`{"type":"document","source":{"type":"file"}}`):                                                   "messages[0].content[0].source",
			block(`{"type":"tool_result","content":[{"type":"image","source":{"type":"url"}}]}`):                    `"url"`,
			`{"messages":[{"role":"assistant","content":[{"type":"image","source":{"type":"url"}}]}]}`:              "source",
			block(`{"type":"tool_addition","tool":{"type":"tool_definition","definition":{"type":"mcp_toolset"}}}`): "mcp_toolset",
		},
		model.Google: {
			part(`{"functionResponse":{"response":{"fileData":1},"parts":[{"inlineData":{}}]}}`): passes,
			`{"tools":[{"googleSearch":{}}]}`:                         needsPublic,
			`{"tools":[{"functionDeclarations":[],"urlContext":{}}]}`: "urlContext",
			`{"tools":{"code_execution":{}}}`:                         "code_execution",
			`{"cachedContent":"cachedContents/1"}`:                    "cachedContent",
			`{"generateContentRequest":{"cachedContent":"1"}}`:        "generateContentRequest",
			`{"serviceTier":"priority"}`:                              "serviceTier",
			`{tools:[{googleSearch:{}}]}`:                             "not JSON",
			part(`{"fileData":{"fileUri":"files/1"}}`):                "fileData",
			part(`{"functionResponse":{"parts":[{"fileData":{}}]}}`):  "fileData",
		},
	} {
		for body, want := range cases {
			for _, policy := range []string{egress.Packages, egress.Public} {
				f := setUp(t, provider, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"usage":{}}`) })
				f.link.SetAccess(egress.Access{Policy: egress.Policy{policy}})
				reply := tb.Must(f.stream(t, streamPaths[provider], body))(t)
				if want == passes || want == needsPublic && policy == egress.Public {
					tb.Equal(t, "calls and reply for "+body, fmt.Sprint(f.calls.Load(), reply), `1{"usage":{}}`)
					continue
				}
				tb.Equal(t, "calls and notices for "+body, []int{int(f.calls.Load()), len(f.notices)}, []int{0, 1})
				tb.Contains(t, "the reply to "+body, strings.ReplaceAll(reply, `\"`, `"`), want)
				tb.Contains(t, "the failure of "+body, fmt.Sprint(f.Failure()), want)
			}
		}
	}
}

func TestErrorsDoNotNameTheAccount(t *testing.T) {
	for message, want := range map[string]string{
		"Request too large for m in organization org-AbCdEfGh12345678 on tokens":      "in organization [account] on tokens",
		"Project `proj_AbCdEfGh12345678` does not have access to model":               "Project `[account]` does not",
		"Incorrect API key provided: sk-proj-********************wxyz.":               "provided: [key].",
		"the limit for your organization (0a1b2c3d-0000-4000-8000-0123456789ab) of 5": "your organization ([account]) of 5",
		"Header user-provided is bad for user-AbCdEfGh12345678AbCdEfGh":               "Header user-provided is bad for [account]",
		"for consumer 'project_number:123456789012'":                                  "'project_number:[account]'",
		"has not been used in project 123456789012 before; see ?project=123456789012": "in project [account] before; see ?project=[account]",
		"messages.1: the organization's user-facing text is empty":                    "messages.1: the organization's user-facing text is empty",
	} {
		body := fmt.Sprintf(`{"type":"error","error":{"message":%q}}`, message)
		for _, provider := range []http.HandlerFunc{
			func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, http.StatusBadRequest) },
			streaming(sse(firstOutput[model.OpenAI], body)),
		} {
			f := setUp(t, model.OpenAI, provider)
			tb.Contains(t, "the reply", tb.Must(f.stream(t, streamPaths[model.OpenAI], "{}"))(t), want)
			tb.Contains(t, "the failure", fmt.Sprint(f.Failure()), want)
		}
	}
}
