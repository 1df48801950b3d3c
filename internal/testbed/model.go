package testbed

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/berth/berth/internal/scripted"
)

// A Model is the scripted model on loopback, with a record of its requests.
type Model struct {
	*httptest.Server

	mu    sync.Mutex
	calls []call
	cuts  chan struct{} // nil unless cuts are held
}

// A call is parsed only when a test asks for it: most are never looked at.
type call struct {
	body    []byte
	request func() Request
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
func NewModel() *Model { return NewSmallModel(0) }

// NewSmallModel is [NewModel] with a context of so many tokens.
func NewSmallModel(tokens int) *Model {
	m := new(Model)
	m.Server = httptest.NewServer(&scripted.Model{Context: tokens, BeforeCut: m.awaitCut, Observe: func(r *http.Request, body []byte) {
		if strings.HasSuffix(r.URL.Path, ":generateContent") {
			return // Gemini CLI's helper calls
		}
		path, header := r.URL.Path, r.Header.Clone()
		m.mu.Lock()
		defer m.mu.Unlock()
		m.calls = append(m.calls, call{body, sync.OnceValue(func() Request {
			var parsed any
			_ = json.Unmarshal(body, &parsed)
			return Request{path, header, stringsIn(parsed)}
		})})
	}})
	return m
}

// HoldCuts makes each later CUT keep its connection until cut is called:
// a busy CLI drops what comes just before a reset.
func (m *Model) HoldCuts() (cut func()) {
	cuts := make(chan struct{}, 1)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cuts = cuts
	return func() {
		select {
		case cuts <- struct{}{}:
		default:
		}
	}
}

func (m *Model) awaitCut(ctx context.Context) {
	m.mu.Lock()
	cuts := m.cuts
	m.mu.Unlock()
	if cuts != nil {
		select {
		case <-cuts:
		case <-ctx.Done():
		}
	}
}

// Requests returns the calls that have text in them, oldest first.
func (m *Model) Requests(text string) (found []Request) {
	m.mu.Lock()
	calls := m.calls
	m.mu.Unlock()
	part := unescaped.Find([]byte(text))
	for _, c := range calls {
		if bytes.Contains(c.body, part) && c.request().Has(text) {
			found = append(found, c.request())
		}
	}
	return found
}

// unescaped matches a word that JSON leaves as it is.
var unescaped = regexp.MustCompile(`\w{8,}`)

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
