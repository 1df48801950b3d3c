package testbed

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/berth/berth/internal/scripted"
)

// A Model is the scripted model on loopback, with a record of its requests.
type Model struct {
	*httptest.Server

	mu       sync.Mutex
	requests []Request
}

// A Request is a call that the model has had.
type Request struct {
	Path   string
	Header http.Header
	Texts  []string // every string in the body
}

// Has reports whether text is, unchanged, in one of the request's strings.
func (r Request) Has(text string) bool {
	return slices.ContainsFunc(r.Texts, func(s string) bool { return strings.Contains(s, text) })
}

// NewModel starts a model, which the caller closes.
func NewModel() *Model {
	m := new(Model)
	m.Server = httptest.NewServer(&scripted.Model{Observe: func(r *http.Request, body []byte) {
		if strings.HasSuffix(r.URL.Path, ":generateContent") {
			return // Gemini CLI's helper calls
		}
		var parsed any
		_ = json.Unmarshal(body, &parsed)
		m.mu.Lock()
		defer m.mu.Unlock()
		m.requests = append(m.requests, Request{r.URL.Path, r.Header.Clone(), stringsIn(parsed)})
	}})
	return m
}

// Requests returns the calls that have text in them, oldest first.
func (m *Model) Requests(text string) []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.requests), func(r Request) bool { return !r.Has(text) })
}

// Last returns the latest call that has text in it, or the zero Request.
func (m *Model) Last(text string) Request {
	requests := append([]Request{{}}, m.Requests(text)...)
	return requests[len(requests)-1]
}

func stringsIn(v any) (list []string) {
	switch v := v.(type) {
	case string:
		return []string{v}
	case []any:
		for _, item := range v {
			list = append(list, stringsIn(item)...)
		}
	case map[string]any:
		for _, item := range v {
			list = append(list, stringsIn(item)...)
		}
	}
	return list
}
