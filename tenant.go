package berth

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// A Tenant owns chats, sandboxes and snapshots, and sees no other's.
type Tenant struct {
	ID        string   `json:"id"`
	Limits    Limits   `json:"limits" doc:"All those in force."`
	ModelKeys []string `json:"model_keys" doc:"The providers for which it has a key of its own."`
}

// Limits bound what a tenant can use. Zero is no limit.
type Limits struct {
	DailyTokens *int64 `json:"daily_tokens,omitempty" minimum:"0" maximum:"1000000000000000" doc:"In a day, by UTC."`
	ChatTokens  *int64 `json:"chat_tokens,omitempty" minimum:"0" maximum:"1000000000000000" doc:"In the life of each chat."`
	Live        *int64 `json:"live,omitempty" minimum:"0" maximum:"1000000" doc:"Live sandboxes; and again, running builds."`
	Rate        *int64 `json:"rate,omitempty" minimum:"0" maximum:"1000000" doc:"Requests a second."`
}

// A TenantPatch changes a tenant.
type TenantPatch struct {
	Limits    *Limits           `json:"limits,omitempty" doc:"Replaces its own limits: one that is left out is the server's. It needs the admin key."`
	ModelKeys map[string]string `json:"model_keys,omitempty" doc:"By provider: openai, google or anthropic. An empty key is removed."`
}

// A TenantList holds tenants, by id.
type TenantList struct {
	Tenants []Tenant `json:"tenants"`
}

// Tenants lists those that the key can see: all for the admin key, and else its own.
func (c *Client) Tenants(ctx context.Context) ([]Tenant, error) {
	var list TenantList
	err := c.call(ctx, http.MethodGet, "/v1/tenants", nil, &list)
	return list.Tenants, err
}

// UpdateTenant changes a tenant, from its next request or turn on.
func (c *Client) UpdateTenant(ctx context.Context, id string, patch TenantPatch) (Tenant, error) {
	var tenant Tenant
	err := c.call(ctx, http.MethodPatch, "/v1/tenants/"+url.PathEscape(id), patch, &tenant)
	return tenant, err
}

// DailyUsage is what a tenant has used on one day.
type DailyUsage struct {
	Tenant       string `json:"tenant"`
	Day          string `json:"day" doc:"In UTC, such as 2026-01-31."`
	Turns        int64  `json:"turns"`
	FailedTurns  int64  `json:"failed_turns"`
	TextTurns    int64  `json:"text_turns" doc:"Those that had text."`
	FirstTextMs  int64  `json:"first_text_ms" doc:"Their mean time from a message to its first text."`
	ModelCalls   int64  `json:"model_calls"`
	InputTokens  int64  `json:"input_tokens"`
	OutputTokens int64  `json:"output_tokens"`
}

// A UsageList holds the days with any usage, oldest first.
type UsageList struct {
	Usage []DailyUsage `json:"usage"`
}

// Usage returns the last days' usage of a tenant, or with "" of all that the key can see.
func (c *Client) Usage(ctx context.Context, tenant string, days int) ([]DailyUsage, error) {
	var list UsageList
	err := c.call(ctx, http.MethodGet, fmt.Sprintf("/v1/usage?tenant=%s&days=%d", url.QueryEscape(tenant), days), nil, &list)
	return list.Usage, err
}

// An AuditEntry records who did what.
type AuditEntry struct {
	Time    time.Time `json:"time"`
	Tenant  string    `json:"tenant"`
	Actor   string    `json:"actor" doc:"A key's id, admin, a chat token of either, or sandbox."`
	Action  string    `json:"action" doc:"key.created, key.revoked, tenant.updated, approval.granted, approval.denied or connection.refused."`
	Subject string    `json:"subject" doc:"The id of the key, tenant, chat or sandbox."`
	Detail  string    `json:"detail"`
}

// An AuditPage holds entries, newest first.
type AuditPage struct {
	Entries []AuditEntry `json:"entries"`
	Next    string       `json:"next,omitempty" doc:"The cursor of the next page, if there is one."`
}

// Audit returns a page of the audit log of a tenant, or with "" of all that the key can see. The first page has no cursor.
func (c *Client) Audit(ctx context.Context, tenant, cursor string) (AuditPage, error) {
	var page AuditPage
	err := c.call(ctx, http.MethodGet, "/v1/audit?"+url.Values{"tenant": {tenant}, "cursor": {cursor}}.Encode(), nil, &page)
	return page, err
}
