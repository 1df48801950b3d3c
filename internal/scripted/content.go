package scripted

import (
	"encoding/json"
	"strings"
)

// content is a string, or a list of blocks, as OpenAI and Anthropic both have it.
type content []block

type block struct {
	Type      string
	Text      string
	Encrypted string  `json:"encrypted_content"` // which this model never encrypts
	Content   content // of a tool's result
}

func (c *content) UnmarshalJSON(b []byte) error {
	var text string
	if json.Unmarshal(b, &text) == nil {
		*c = content{{Text: text}}
		return nil
	}
	return json.Unmarshal(b, (*[]block)(c))
}

func (c content) String() string {
	var texts []string
	for _, b := range c {
		texts = append(texts, b.Text+b.Encrypted)
	}
	return strings.Join(texts, "\n")
}

func (c content) messages() (list []message) {
	for _, b := range c {
		switch {
		case b.Type == "tool_result":
			list = append(list, message{b.Content.String(), true})
		case b.Text != "":
			list = append(list, message{text: b.Text})
		}
	}
	return list
}
