package model

import (
	"bytes"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"
)

// A history holds the model's earlier reasoning, encrypted or signed for the account that it came from. After a fallback, or a
// change of provider or key, it is refused. The conversation is whole without it, so the gateway then leaves it out.

// foreignReasoning matches those refusals. The last alternative is llama.cpp's, for reasoning that is only encrypted.
var foreignReasoning = regexp.MustCompile(`(?i)encrypted.content|signature|thinking. block|'reasoning' item|item with id|input\[\d+\]\.(id|content)'|item\['content'\]`)

// blamesReasoning reports whether a request might pass without the earlier reasoning.
func (r *refusal) blamesReasoning() bool {
	return r.code == CodeRefused && (r.status == http.StatusBadRequest || r.status == http.StatusNotFound) && foreignReasoning.MatchString(r.body)
}

// dropReasoning takes the earlier reasoning out of the call's body, and reports whether there was any.
func (c *call) dropReasoning() bool {
	body, changed := c.API.withoutReasoning(c.body)
	if changed {
		c.body = body
	}
	return changed
}

// checkDroppable refuses a request whose bare reasoning is where it would not be dropped, as under a repeated name.
func (p *Proxy) checkDroppable(q *request) *violation {
	var remains bool
	rest, _ := p.API.withoutReasoning(q.content)
	if p.API.request.check(rest, scope{search: true, model: new(string), bareReasoning: &remains}) != nil || remains {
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

// editList replaces each item of an object's list by what edit returns, or drops it for nil. It reports whether that changed any.
func editList(object []byte, name string, edit func(item []byte) []byte) (_ []byte, changed bool) {
	edited := editMembers(object, func(members map[string]json.RawMessage) bool {
		list := gjson.ParseBytes(members[name])
		if !list.IsArray() {
			return false
		}
		var items [][]byte
		for _, item := range list.ForEach {
			was := []byte(item.Raw)
			now := edit(was)
			if changed = changed || !bytes.Equal(now, was); now != nil {
				items = append(items, now)
			}
		}
		members[name] = slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
		return changed
	})
	return edited, changed
}

// setMember replaces a member that an object has, or removes it for nil.
func setMember(object []byte, name string, value []byte) []byte {
	return editMembers(object, func(members map[string]json.RawMessage) bool {
		was, had := members[name]
		if delete(members, name); value != nil {
			members[name] = value
		}
		return had && !bytes.Equal(was, value)
	})
}

// editMembers returns an object as edit leaves it, if that reports a change. Of a repeated name only the last is kept.
func editMembers(object []byte, edit func(map[string]json.RawMessage) (changed bool)) []byte {
	var members map[string]json.RawMessage
	if json.Unmarshal(object, &members) != nil || members == nil || !edit(members) {
		return object
	}
	edited, _ := json.Marshal(members) // The values are valid.
	return edited
}
