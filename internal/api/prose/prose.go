// Package prose joins an answer's blocks into one append-only text, for outputs that cannot retract what they have sent.
package prose

import (
	"slices"
	"strings"

	"github.com/berth/berth/event"
)

// A Stream follows the text of one turn. The zero value is ready to use.
//
// When a reply is retried, text that repeats the retracted block is not sent again. If the two diverge, the new
// block is sent whole, as a new paragraph.
type Stream struct {
	blocks    []*block // since the last tool, without those retracted
	retracted []string // what was sent of those, for new blocks to repeat
	midLine   bool     // what was sent does not end in a newline
}

type block struct {
	id    string
	text  strings.Builder
	ahead string // sent for an earlier attempt, and not yet repeated
}

// Next returns the text to send for an event, if any.
func (s *Stream) Next(data event.Data) string {
	switch d := data.(type) {
	case event.TextDelta:
		text := s.add(d)
		if text != "" {
			s.midLine = !strings.HasSuffix(text, "\n")
		}
		return text
	case event.BlockRetracted:
		if i := slices.IndexFunc(s.blocks, func(b *block) bool { return b.id == d.ID }); i >= 0 {
			s.retracted = append(s.retracted, s.blocks[i].text.String()+s.blocks[i].ahead)
			s.blocks = slices.Delete(s.blocks, i, i+1)
		}
	case event.ToolStarted, event.PlanUpdated:
		s.blocks, s.retracted = nil, nil
	}
	return ""
}

func (s *Stream) add(d event.TextDelta) string {
	fresh := len(s.blocks) == 0 || s.blocks[len(s.blocks)-1].id != d.ID
	if fresh {
		b := &block{id: d.ID}
		if len(s.retracted) > 0 {
			b.ahead, s.retracted = s.retracted[0], s.retracted[1:]
		}
		s.blocks = append(s.blocks, b)
	}
	b := s.blocks[len(s.blocks)-1]
	b.text.WriteString(d.Text)

	ahead := b.ahead
	if rest, ok := strings.CutPrefix(ahead, d.Text); ok {
		b.ahead = rest
		return ""
	}
	b.ahead = ""
	if rest, ok := strings.CutPrefix(d.Text, ahead); ok && (ahead != "" || !fresh) {
		return rest
	}
	if s.midLine {
		return "\n\n" + b.text.String()
	}
	return b.text.String()
}

// Break tells the stream that its reader has begun a new line by itself.
func (s *Stream) Break() { s.midLine = false }
