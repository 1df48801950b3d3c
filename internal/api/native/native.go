// Package native serves berth's own API, under /v1. Its bodies are the types
// of the Go client.
package native

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth"
	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/tenant"
)

type server struct{ api.Backend }

// A route is a handler with its entry in the OpenAPI document.
type route struct {
	pattern string // as for http.ServeMux
	id      string
	summary string
	handler api.Handler
	// guard says what the route needs, if that is more or less than a key.
	guard func(api.Handler) api.Handler
	open  bool // It needs no key.

	params []*huma.Param
	body   any // the zero value of the JSON body; or raw; or nil
	status int // of success; zero is 200
	reply  any // like body, or lines
}

type (
	raw   struct{}         // any bytes
	lines struct{ of any } // a stream of JSON values
)

func (s *server) routes() []route {
	events, token := lines{event.Event{}}, s.KeyOrChatToken
	turn := func(name, description string) *huma.Param {
		return param("query", name, "string", "A turn's number, 0 for the chat's start, or latest. "+description)
	}
	dir := param("query", "path", "string", "A directory, relative to /workspace.")
	return slices.Concat([]route{
		{pattern: "GET /v1/server", id: "getServer", summary: "Describe the server", handler: s.describe, reply: berth.ServerInfo{}},

		{
			pattern: "POST /v1/chats", id: "createChat", summary: "Make a chat and its sandbox", handler: s.createChat,
			body: berth.ChatOptions{}, status: http.StatusCreated, reply: berth.Chat{},
		},
		{
			pattern: "GET /v1/chats", id: "listChats", summary: "List chats, newest first", handler: s.listChats, reply: berth.ChatPage{},
			params: []*huma.Param{
				pageLimit, pageCursor,
				{In: "query", Name: "metadata", Style: "deepObject", Description: "metadata[KEY]=VALUE; all must match.",
					Schema: &huma.Schema{Type: "object", AdditionalProperties: &huma.Schema{Type: "string"}}},
			},
		},
		{pattern: "GET /v1/chats/{id}", id: "getChat", summary: "Get a chat", handler: s.withChat(s.getChat), reply: berth.Chat{}},
		{
			pattern: "DELETE /v1/chats/{id}", id: "deleteChat", summary: "Delete a chat, with its files and events",
			handler: s.onOwner(s.deleteChat), status: http.StatusNoContent,
		},

		{
			pattern: "POST /v1/chats/{id}/turns", id: "send", summary: "Start a turn, and stream its events",
			handler: s.onOwner(s.send), guard: token, body: berth.Message{}, reply: events,
			params: []*huma.Param{param("header", "Idempotency-Key", "string", "A repeat attaches to the same turn."), lastEventID},
		},
		{pattern: "GET /v1/chats/{id}/turns/{turn}", id: "getTurn", summary: "Get a turn's status and diagnostics", handler: s.withChat(s.getTurn), reply: berth.Turn{}},
		{
			pattern: "GET /v1/chats/{id}/events", id: "listEvents", summary: "Stream a chat's events", handler: s.withChat(s.events), guard: token, reply: events,
			params: []*huma.Param{
				param("query", "after", "integer", "The last seq that the client has."),
				param("query", "follow", "boolean", "Go on with live events."), lastEventID,
			},
		},
		{
			pattern: "POST /v1/chats/{id}/cancel", id: "cancel", summary: "Stop the running turn, and wait for its end",
			handler: s.onOwner(s.cancel), guard: token, reply: berth.Chat{},
		},

		{pattern: "GET /v1/chats/{id}/calls", id: "listCalls", summary: "List the calls that wait for an answer", handler: s.withChat(s.listCalls), guard: token, reply: berth.PendingCalls{}},
		{pattern: "GET /v1/chats/{id}/calls/{call}", id: "getCall", summary: "Get a call's call.requested event", handler: s.withChat(s.getCall), guard: token, reply: event.Event{}},
		{
			pattern: "POST /v1/chats/{id}/tokens", id: "createToken", summary: "Make a token that opens this chat alone, for a browser",
			handler: s.withChat(s.createToken), body: berth.TokenOptions{}, status: http.StatusCreated, reply: berth.Token{},
		},
		{
			pattern: "POST /v1/chats/{id}/calls/{call}", id: "answer", summary: "Answer a call. The reply is the answer that holds, which is the first",
			handler: s.onOwner(s.answer), guard: token, body: event.Answer{}, reply: event.Answer{},
		},
		{pattern: "PATCH /v1/chats/{id}", id: "updateChat", summary: "Change a chat, from its next turn on", handler: s.onOwner(s.patchChat), body: berth.ChatPatch{}, reply: berth.Chat{}},
		{
			pattern: "POST /v1/chats/{id}/fork", id: "fork", summary: "Make a new chat as of a turn's end",
			handler: s.withChat(s.fork), body: berth.ForkOptions{}, status: http.StatusCreated, reply: berth.Chat{},
		},
		{pattern: "POST /v1/chats/{id}/rewind", id: "rewind", summary: "Go back to a turn's end", handler: s.onOwner(s.rewind), body: berth.RewindOptions{}, reply: berth.Chat{}},
		{
			pattern: "GET /v1/chats/{id}/diff", id: "diff", summary: "Get a patch that git apply takes", handler: s.withChat(s.diff), reply: raw{},
			params: []*huma.Param{turn("from", "By default, 0."), turn("to", "By default, latest."), dir},
		},

		{
			pattern: "GET /v1/chats/{id}/files", id: "listFiles", summary: "List a directory as of a turn's end", handler: s.withChat(s.listFiles), guard: token, reply: berth.FileList{},
			params: []*huma.Param{turn("turn", "By default, latest."), dir},
		},
		{
			pattern: "GET /v1/chats/{id}/files/{path...}", id: "readFile", summary: "Read a file below /workspace", handler: s.withChat(s.readFile), guard: token, reply: raw{},
			params: []*huma.Param{turn("turn", "By default, the sandbox is read as it is now.")},
		},
		{
			pattern: "POST /v1/chats/{id}/uploads", id: "upload", summary: "Stream a file, or a multipart form's files, into ./uploads",
			handler: s.onOwner(s.upload), guard: token, body: raw{}, status: http.StatusCreated, reply: berth.FileList{},
			params: []*huma.Param{param("query", "name", "string", "The file's name, if the body is the file.")},
		},
		{
			pattern: "PUT /v1/chats/{id}/files/{path...}", id: "writeFile", summary: "Write a file below /workspace",
			handler: s.onOwner(s.writeFile), body: raw{}, status: http.StatusNoContent,
		},
		{
			pattern: "POST /v1/chats/{id}/exec", id: "exec", summary: `Run a command. Lines of {"stdin_base64"} may follow it in the body`,
			handler: s.onOwner(s.exec), body: berth.Command{}, reply: lines{berth.ExecOutput{}},
		},

		{pattern: "POST /v1/builds", id: "build", summary: "Build a snapshot, and stream the log", handler: s.build, body: berth.Build{}, reply: lines{berth.BuildEvent{}}},
		{pattern: "POST /v1/builds/{id}/cancel", id: "cancelBuild", summary: "Stop a running build", handler: s.cancelBuild, status: http.StatusNoContent},
		{pattern: "GET /v1/snapshots", id: "listSnapshots", summary: "List bases and builds", handler: s.listSnapshots, reply: berth.SnapshotList{}},
		{pattern: "GET /v1/snapshots/{id}", id: "getSnapshot", summary: "Get a snapshot", handler: s.getSnapshot, reply: berth.Snapshot{}},
		{pattern: "DELETE /v1/snapshots/{id}", id: "deleteSnapshot", summary: "Delete a snapshot that is not in use", handler: s.deleteSnapshot, status: http.StatusNoContent},
		{
			pattern: "GET /v1/snapshots/{id}/files/{path...}", id: "readSnapshotFile", summary: "Read a file below /workspace, with the key or by a signed link",
			handler: s.readSnapshotFile, guard: s.Linkable, reply: raw{},
			params: []*huma.Param{param("query", "download", "integer", "1 makes it an attachment."), param("query", "offline", "integer", "1 keeps a page from loading anything else.")},
		},
		{pattern: "POST /v1/backups", id: "backup", summary: "Copy the server's data into a new data directory", handler: s.backup, guard: s.AdminOnly, body: berth.BackupOptions{}, status: http.StatusNoContent},
		{pattern: "POST /v1/snapshots/prune", id: "prune", summary: "Delete the builds' cached steps", handler: s.prune, body: berth.PruneOptions{}, reply: berth.PruneResult{}},
	}, s.accountRoutes(), s.consoleRoutes(), s.terminalRoutes(), s.previewRoutes())
}

// Register adds the API to mux, with the operator's routes, /openapi.json and the page library, and answers
// for every path that no dialect has.
func Register(mux *api.Mux, backend api.Backend) error {
	s := &server{backend}
	for _, r := range s.routes() {
		switch {
		case r.guard != nil:
			r.handler = r.guard(r.handler)
		case !r.open:
			r.handler = s.Authenticated(r.handler)
		}
		mux.Handle(r.pattern, r.handler, Refuse)
	}
	document, err := json.Marshal(s.openAPI())
	if err != nil {
		return err
	}
	for pattern, h := range map[string]api.Handler{
		"GET /openapi.json": func(w http.ResponseWriter, _ *http.Request) error {
			return api.Reply(w, json.RawMessage(document), nil)
		},
		"GET /healthz":        health,
		"GET /readyz":         s.ready,
		"GET /metrics":        s.AdminOnly(s.metrics),
		"GET /sdk/browser.js": serveLibrary,
		"/":                   func(w http.ResponseWriter, r *http.Request) error { noRoute(mux, w, r); return nil },
	} {
		mux.Handle(pattern, h, Refuse)
	}
	return nil
}

// Refuse writes an error as RFC 9457 has it.
func Refuse(w http.ResponseWriter, f *fault.Error) {
	refuse(w, api.Status(f), f.Code, f.Message, f.Problems...)
}

func refuse(w http.ResponseWriter, status int, code, detail string, problems ...fault.Problem) {
	body := berth.Error{Status: status, Title: http.StatusText(status), Code: code, Detail: detail}
	for _, p := range problems {
		body.Errors = append(body.Errors, berth.FieldError(p))
	}
	w.Header().Set("Content-Type", "application/problem+json")
	_ = api.WriteJSON(w, status, body)
}

func noRoute(mux *api.Mux, w http.ResponseWriter, r *http.Request) {
	allowed := slices.DeleteFunc([]string{"GET", "POST", "PUT", "PATCH", "DELETE"}, func(method string) bool {
		pattern := mux.Pattern(&http.Request{Method: method, URL: r.URL, Host: r.Host})
		return !strings.HasPrefix(pattern, method)
	})
	if len(allowed) == 0 {
		refuse(w, http.StatusNotFound, "route_not_found", "There is no such route. /openapi.json lists them.")
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	refuse(w, http.StatusMethodNotAllowed, "method_not_allowed", "This route takes "+strings.Join(allowed, ", ")+".")
}

func (s *server) describe(w http.ResponseWriter, r *http.Request) error {
	info := berth.ServerInfo{Version: s.Version, Scripted: s.Scripted, Temporary: s.Temporary, Agents: append([]string{}, slices.Sorted(maps.Keys(s.Agents))...)}
	info.MissingKeys = make(map[string]string)
	info.Tenant, info.Admin = tenant.Of(r.Context()), api.CallerOf(r.Context()).IsAdmin()
	info.Pool.Ready, info.Pool.Starting = s.Chats.Spares()
	for _, name := range s.Chats.CLIs() {
		info.CLIs = append(info.CLIs, berth.CLI(name))
		if s.Chats.CheckKey(r.Context(), name) != nil {
			info.MissingKeys[name] = s.Chats.KeyVariable(name)
		}
	}
	return api.WriteJSON(w, http.StatusOK, info)
}
