package model

import (
	"regexp"

	"github.com/tidwall/gjson"
)

// A history holds the model's earlier reasoning, encrypted or signed for the account that it came from. After a fallback, or a
// change of provider or key, it is refused. The conversation is whole without it, so the gateway then leaves it out.

// foreignReasoning matches those refusals. The last alternative is llama.cpp's, for reasoning that is only encrypted.
var foreignReasoning = regexp.MustCompile(`(?i)encrypted.content|signature|thinking. block|'reasoning' item|item with id|input\[\d+\]\.(id|content)'|item\['content'\]`)

var withoutOpenAIReasoning = &amendment{foreignReasoning, openAIWithoutReasoning}

// checkDroppable refuses a request whose bare reasoning is where it would not be dropped, as under a repeated name.
func (q *request) checkDroppable() *violation {
	var remains bool
	rest, _ := openAIWithoutReasoning(q.content)
	if q.allowed.check(rest, scope{search: true, model: new(string), bareReasoning: &remains}) != nil || remains {
		return &violation{what: "reasoning with no encrypted_content"}
	}
	return nil
}

// openAIWithoutReasoning also drops the other items' ids, by which OpenAI would miss the reasoning that came before each.
func openAIWithoutReasoning(body []byte) ([]byte, bool) {
	return editList(body, "input", func(item []byte) []byte {
		if gjson.GetBytes(item, "type").Str == "reasoning" {
			return nil
		}
		return setMember(item, "id", nil)
	})
}

func anthropicWithoutReasoning(body []byte) ([]byte, bool) {
	return editList(body, "messages", func(message []byte) []byte {
		message, changed := editList(message, "content", func(block []byte) []byte {
			if kind := gjson.GetBytes(block, "type").Str; kind == "thinking" || kind == "redacted_thinking" {
				return nil
			}
			return block
		})
		if changed && gjson.GetBytes(message, "content.#").Int() == 0 {
			return nil
		}
		return message
	})
}

// googleWithoutReasoning puts in each signature's place the value that Google takes for a history from elsewhere.
func googleWithoutReasoning(body []byte) ([]byte, bool) {
	return editList(body, "contents", func(content []byte) []byte {
		content, _ = editList(content, "parts", func(part []byte) []byte {
			if !gjson.GetBytes(part, "thoughtSignature").Exists() {
				return part
			}
			return setMember(part, "thoughtSignature", []byte(`"skip_thought_signature_validator"`))
		})
		return content
	})
}
