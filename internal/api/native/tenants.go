package native

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"golang.org/x/net/http/httpguts"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/gateway"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tenant"
)

func (s *server) accountRoutes() []route {
	whose := param("query", "tenant", "string", "By default, all that the key can see.")
	return []route{
		{
			pattern: "POST /v1/keys", id: "createKey", summary: "Make a key, and show it once",
			handler: s.createKey, guard: s.AdminOnly, body: berth.KeyOptions{}, status: http.StatusCreated, reply: berth.Key{},
		},
		{pattern: "GET /v1/keys", id: "listKeys", summary: "List keys", handler: s.listKeys, guard: s.AdminOnly, params: []*huma.Param{whose}, reply: berth.KeyList{}},
		{pattern: "DELETE /v1/keys/{id}", id: "revokeKey", summary: "Revoke a key and its chat tokens", handler: s.revokeKey, guard: s.AdminOnly, status: http.StatusNoContent},
		{pattern: "GET /v1/tenants", id: "listTenants", summary: "List the tenants that the key can see", handler: s.listTenants, reply: berth.TenantList{}},
		{
			pattern: "PATCH /v1/tenants/{id}", id: "updateTenant", summary: "Change a tenant's limits or model keys",
			handler: s.patchTenant, body: berth.TenantPatch{}, reply: berth.Tenant{},
		},
		{
			pattern: "GET /v1/usage", id: "listUsage", summary: "List turns and tokens, by tenant and day", handler: s.usage, reply: berth.UsageList{},
			params: []*huma.Param{whose, param("query", "days", "integer", "How many, up to today: from 1 to 3660, and by default 30.")},
		},
		{
			pattern: "GET /v1/audit", id: "listAudit", summary: "List key changes, approvals and refused connections, newest first", handler: s.audit, reply: berth.AuditPage{},
			params: []*huma.Param{whose, pageLimit, pageCursor},
		},
	}
}

// whose returns the tenant that a request may ask about, given the one it names. "" is all.
func whose(r *http.Request, named string) (string, error) {
	switch own := tenant.Of(r.Context()); {
	case api.CallerOf(r.Context()).IsAdmin():
		return named, nil
	case named == "" || named == own:
		return own, nil
	}
	return "", store.NoTenant(named)
}

// each translates a list, and never gives nil.
func each[From, To any](list []From, translate func(From) To) []To {
	wire := make([]To, len(list))
	for i, v := range list {
		wire[i] = translate(v)
	}
	return wire
}

func wireKey(k store.Key) berth.Key {
	return berth.Key{ID: k.ID, Tenant: k.Tenant, Name: k.Name, CreatedAt: k.CreatedAt, RevokedAt: k.RevokedAt}
}

func (s *server) createKey(w http.ResponseWriter, r *http.Request) error {
	var opts berth.KeyOptions
	if err := s.readBody(w, r, &opts); err != nil {
		return err
	}
	record, secret, err := s.Accounts.CreateKey(r.Context(), strings.TrimSpace(opts.Tenant), strings.TrimSpace(opts.Name))
	if err != nil {
		return err
	}
	key := wireKey(record)
	key.Key = secret
	w.Header().Set("Cache-Control", "no-store")
	return api.WriteJSON(w, http.StatusCreated, key)
}

func (s *server) listKeys(w http.ResponseWriter, r *http.Request) error {
	keys, err := s.Accounts.Keys(r.Context(), r.URL.Query().Get("tenant"))
	return api.Reply(w, berth.KeyList{Keys: each(keys, wireKey)}, err)
}

func (s *server) revokeKey(w http.ResponseWriter, r *http.Request) error {
	return noContent(w, s.Accounts.Revoke(r.Context(), r.PathValue("id")))
}

func wireTenant(t account.Tenant) berth.Tenant {
	l := t.Limits
	return berth.Tenant{
		ID: t.ID, ModelKeys: append([]string{}, t.Providers...),
		Limits: berth.Limits{DailyTokens: &l.DailyTokens, ChatTokens: &l.ChatTokens, Live: &l.Live, Rate: &l.Rate},
	}
}

func (s *server) listTenants(w http.ResponseWriter, r *http.Request) error {
	if !api.CallerOf(r.Context()).IsAdmin() {
		own, err := s.Accounts.Tenant(r.Context(), tenant.Of(r.Context()))
		return api.Reply(w, berth.TenantList{Tenants: []berth.Tenant{wireTenant(own)}}, err)
	}
	all, err := s.Accounts.Tenants(r.Context())
	return api.Reply(w, berth.TenantList{Tenants: each(all, wireTenant)}, err)
}

func (s *server) patchTenant(w http.ResponseWriter, r *http.Request) error {
	var patch berth.TenantPatch
	id, err := whose(r, r.PathValue("id"))
	if err := cmp.Or(err, s.readBody(w, r, &patch)); err != nil {
		return err
	}
	if patch.Limits != nil && !api.CallerOf(r.Context()).IsAdmin() {
		return api.ErrAdminOnly
	}
	keys := make(gateway.Keys)
	for name, key := range patch.ModelKeys {
		provider := gateway.ProviderByID(name)
		if provider == nil {
			return fault.BadRequest("model_keys: there is no provider %.40q. Choose openai, google or anthropic.", name)
		}
		if keys[provider] = strings.TrimSpace(key); len(key) > 8192 || !httpguts.ValidHeaderFieldValue(keys[provider]) {
			return fault.BadRequest("model_keys: the key for %s must be one line of at most 8,192 bytes.", name)
		}
	}
	if err := s.Accounts.Update(r.Context(), id, (*store.Limits)(patch.Limits), keys); err != nil {
		return err
	}
	updated, err := s.Accounts.Tenant(r.Context(), id)
	return api.Reply(w, wireTenant(updated), err)
}

func (s *server) usage(w http.ResponseWriter, r *http.Request) error {
	id, err1 := whose(r, r.URL.Query().Get("tenant"))
	days, err2 := number("days", r.URL.Query().Get("days"), 30, 1, 3660)
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	now := store.Now()
	list, err := s.Accounts.Usage(r.Context(), id, now.AddDate(0, 0, 1-int(days)), now)
	return api.Reply(w, berth.UsageList{Usage: each(list, func(u store.Usage) berth.DailyUsage {
		return berth.DailyUsage{
			Tenant: u.Tenant, Day: u.Day, Turns: u.Turns, FailedTurns: u.FailedTurns, TextTurns: u.TextTurns, FirstTextMs: u.FirstTextMs / max(1, u.TextTurns),
			ModelCalls: u.ModelCalls, InputTokens: u.InputTokens, OutputTokens: u.OutputTokens,
		}
	})}, err)
}

func (s *server) audit(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	id, err1 := whose(r, query.Get("tenant"))
	limit, err2 := number("limit", query.Get("limit"), 50, 1, 500)
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	var page berth.AuditPage
	entries, err := s.Accounts.Audit(r.Context(), id, query.Get("cursor"), int(limit)+1)
	if len(entries) > int(limit) {
		entries, page.Next = entries[:limit], entries[limit-1].ID
	}
	page.Entries = each(entries, func(e store.AuditEntry) berth.AuditEntry {
		return berth.AuditEntry{Time: e.Time, Tenant: e.Tenant, Actor: e.Actor, Action: e.Action, Subject: e.Subject, Detail: e.Detail}
	})
	return api.Reply(w, page, err)
}
