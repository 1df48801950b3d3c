package berth

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// An AuditEntry records who did what.
type AuditEntry struct {
	Time    time.Time `json:"time"`
	Tenant  string    `json:"tenant"`
	Actor   string    `json:"actor" doc:"A key's id, admin, a chat token of either, or sandbox."`
	Action  string    `json:"action" doc:"key.created, key.revoked, tenant.updated, webhook.created, webhook.deleted, approval.granted, approval.denied or connection.refused."`
	Subject string    `json:"subject" doc:"The id of the key, tenant, webhook, chat or sandbox."`
	Detail  string    `json:"detail"`
}

// An AuditPage holds entries, newest first.
type AuditPage struct {
	Entries []AuditEntry `json:"entries"`
	Next    string       `json:"next,omitempty" doc:"The cursor of the next page, if there is one."`
}

// An AuditFilter selects a page of the audit log.
type AuditFilter struct {
	Tenant string // by default, all that the key can see
	Cursor string // the Next of the page before, if any
	Limit  int    // by default 50
}

// Audit returns a page of the audit log.
func (c *Client) Audit(ctx context.Context, filter AuditFilter) (AuditPage, error) {
	var page AuditPage
	query := url.Values{"tenant": {filter.Tenant}, "cursor": {filter.Cursor}, "limit": {numberParam(filter.Limit)}}
	err := c.call(ctx, http.MethodGet, "/v1/audit?"+query.Encode(), nil, &page)
	return page, err
}
