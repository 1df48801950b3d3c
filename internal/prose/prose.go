// Package prose turns an answer's blocks into one text that only grows, for
// outputs that cannot take back what they have sent.
package prose

import (
	"strings"

	"github.com/berth/berth/event"
)

// A Stream follows the text of one turn. The zero value is ready to use.
//
// When a reply is retried, as much of the new one as repeats the old is held
// back. If the two part ways, the new one follows whole, as a new paragraph.
type Stream struct {
	blocks  []*block // since the last tool
	ahead   string   // sent, retracted, and not yet repeated
	midLine bool     // what was sent does not end in a newline
}

type block struct {
	id   string
	text strings.Builder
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
		// Only the last block can be continued where it broke off.
		if n := len(s.blocks); n > 0 && s.blocks[n-1].id == d.ID {
			s.ahead, s.blocks = s.blocks[n-1].text.String()+s.ahead, s.blocks[:n-1]
		}
	case event.ToolStarted:
		s.blocks, s.ahead = nil, ""
	}
	return ""
}

func (s *Stream) add(d event.TextDelta) string {
	fresh := len(s.blocks) == 0 || s.blocks[len(s.blocks)-1].id != d.ID
	if fresh {
		s.blocks = append(s.blocks, &block{id: d.ID})
	}
	current := s.blocks[len(s.blocks)-1]
	current.text.WriteString(d.Text)

	ahead := s.ahead
	s.ahead = ""
	if ahead == "" && !fresh {
		return d.Text
	}
	if rest, ok := strings.CutPrefix(ahead, d.Text); ok {
		s.ahead = rest
		return ""
	}
	if rest, ok := strings.CutPrefix(d.Text, ahead); ok && ahead != "" {
		return rest
	}
	if s.midLine {
		return "\n\n" + current.text.String()
	}
	return current.text.String()
}

// Break tells the stream that its reader has begun a new line by itself.
func (s *Stream) Break() { s.midLine = false }
