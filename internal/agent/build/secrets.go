package build

import (
	"slices"
	"strings"
)

const (
	masked = "(sealed)"
	// minSecret is the length below which a value, such as "1" or "true", would be found all over a log.
	minSecret = 6
)

// secrets are the values that a build is given and that must not be stored, sorted.
type secrets []string

func (r Request) secrets() (all secrets) {
	add := func(value string) {
		if value = strings.TrimSpace(value); len(value) >= minSecret {
			all = append(all, value)
		}
	}
	for _, step := range r.Steps {
		for _, value := range step.Env {
			add(value)
		}
	}
	for _, credential := range r.Credentials {
		add(credential.Token)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// mask replaces each secret in text.
func (s secrets) mask(text string) string {
	safe, _ := s.maskUntil(text, func(string) bool { return false })
	return safe
}

// maskUntil masks text up to the first place at which stop is true of the rest.
func (s secrets) maskUntil(text string, stop func(rest string) bool) (safe, rest string) {
	if len(s) == 0 {
		return text, ""
	}
	var out strings.Builder
	for text != "" && !stop(text) {
		if n := s.longestAtStart(text); n > 0 {
			out.WriteString(masked)
			text = text[n:]
		} else {
			out.WriteByte(text[0])
			text = text[1:]
		}
	}
	return out.String(), text
}

// longestAtStart returns the length of the longest secret with which text begins, or zero.
func (s secrets) longestAtStart(text string) int {
	for {
		i, found := slices.BinarySearch(s, text)
		if found {
			return len(text)
		}
		if i == 0 {
			return 0
		}
		// Any such secret also begins the last one that sorts before text.
		shared, before := 0, s[i-1]
		for shared < len(before) && text[shared] == before[shared] {
			shared++
		}
		text = text[:shared]
	}
}

// mayContinue reports whether text is the start of a longer secret.
func (s secrets) mayContinue(text string) bool {
	i, found := slices.BinarySearch(s, text)
	if found {
		i++
	}
	return i < len(s) && strings.HasPrefix(s[i], text)
}

// A masker masks one stream, in which a secret may be split between chunks.
type masker struct {
	secrets secrets
	emit    func(string)
	held    string // what may be the start of a secret
}

func (m *masker) write(text string) {
	var safe string
	if safe, m.held = m.secrets.maskUntil(m.held+text, m.secrets.mayContinue); safe != "" {
		m.emit(safe)
	}
}

func (m *masker) close() {
	if m.held != "" {
		m.emit(m.secrets.mask(m.held))
	}
}
