package native

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/db"
)

const usagePage = 10_000 // rows

func (s *server) usageRoute() route {
	params := []*huma.Param{
		tenantParam,
		param("query", "from", "string", "The first day, in UTC, such as 2026-01-01."),
		param("query", "to", "string", "The last day; by default today."),
		param("query", "days", "integer", "In place of from, how many: from 1 to 3660, and by default 30."),
		param("query", "group_by", "string", "Any of day, tenant, chat, user, agent, provider and model, with commas between; by default day. Rows are always by tenant too."),
		param("query", "format", "string", "json, or csv for all the rows at once. Accept: text/csv does the same."),
		param("query", "limit", "integer", "The rows in a page: at most 10,000, which is the default with group_by."),
		pageCursor,
	}
	for _, name := range db.Dimensions[2:] {
		params = append(params, param("query", name, "string", "Only the usage of this "+name+"."))
	}
	return route{pattern: "GET /v1/usage", id: "listUsage", summary: "List turns, tokens, cost and live time, in groups", handler: s.usage, reply: usageList{}, params: params}
}

func (s *server) usage(w http.ResponseWriter, r *http.Request) error {
	q, err := usageQuery(r)
	if err != nil {
		return err
	}
	switch format := r.URL.Query().Get("format"); {
	case format == "csv", format == "" && strings.HasPrefix(r.Header.Get("Accept"), "text/csv"):
		return s.writeUsageCSV(r.Context(), w, q)
	case format != "" && format != "json":
		return fault.BadRequest("format must be json or csv, not %.40q.", format)
	}
	rows, err := s.Accounts.Usage(r.Context(), q)
	page := usageList{Usage: api.Each(rows, wireUsage)}
	if len(rows) == q.Limit && q.Limit > 0 {
		key, _ := json.Marshal(rows[len(rows)-1].UsageKey) // Strings always encode.
		page.Next = base64.RawURLEncoding.EncodeToString(key)
	}
	return api.Reply(w, page, err)
}

func usageQuery(r *http.Request) (q db.UsageQuery, err error) {
	params := r.URL.Query()
	for i, field := range q.Only.Fields() {
		*field = params.Get(db.Dimensions[i])
	}
	q.GroupBy = strings.FieldsFunc(params.Get("group_by"), func(r rune) bool { return r == ',' || r == ' ' })
	for _, name := range q.GroupBy {
		if !slices.Contains(db.Dimensions, name) {
			return q, fault.BadRequest("group_by takes %s, not %.40q.", strings.Join(db.Dimensions, ", "), name)
		}
	}
	limit := int64(usagePage)
	if len(q.GroupBy) == 0 { // A row for each tenant and day is few enough for one reply.
		q.GroupBy, limit = []string{"day"}, 0
	}
	if limit, err = api.Number("limit", params.Get("limit"), limit, 1, usagePage); err != nil {
		return q, err
	}
	if cursor := params.Get("cursor"); cursor != "" {
		if key, _ := base64.RawURLEncoding.DecodeString(cursor); json.Unmarshal(key, &q.After) != nil {
			return q, fault.BadRequest("cursor must be the next of an earlier reply.")
		}
	}
	if q.Only.Tenant, err = visibleTenant(r, q.Only.Tenant); err != nil {
		return q, err
	}
	q.Limit = int(limit)
	q.From, q.To, err = dayRange(params)
	return q, err
}

func dayRange(params url.Values) (from, to string, _ error) {
	day := func(name string, usual time.Time) (time.Time, error) {
		t, err := time.Parse(time.DateOnly, cmp.Or(params.Get(name), db.Day(usual)))
		if err != nil {
			return t, fault.BadRequest("%s must be a day such as 2026-01-31, not %.40q.", name, params.Get(name))
		}
		return t, nil
	}
	last, err1 := day("to", db.Now())
	days, err2 := api.Number("days", params.Get("days"), 30, 1, 3660)
	first, err3 := day("from", last.AddDate(0, 0, 1-int(days)))
	switch err := cmp.Or(err1, err2, err3); {
	case err != nil:
		return "", "", err
	case params.Get("from") != "" && params.Get("days") != "":
		return "", "", fault.BadRequest("Give from or days, and not both.")
	case first.After(last):
		return "", "", fault.BadRequest("from, %s, is after to, %s.", db.Day(first), db.Day(last))
	}
	return db.Day(first), db.Day(last), nil
}

func wireUsage(u db.Usage) berth.DailyUsage {
	return berth.DailyUsage{
		Tenant: u.Tenant, Day: u.Day, Chat: u.Chat, User: u.User, Agent: u.Agent, Provider: u.Provider, Model: u.Model,
		Turns: u.Turns, FailedTurns: u.FailedTurns, TextTurns: u.TextTurns, FirstTextMs: u.FirstTextMs / max(1, u.TextTurns), LiveSeconds: float64(u.LiveMs) / 1000,
		ModelCalls: u.Calls, EstimatedCalls: u.EstimatedCalls, InputTokens: u.Input, CachedInputTokens: u.CacheRead, CacheWriteTokens: u.CacheWrite,
		OutputTokens: u.Output, ReasoningTokens: u.Reasoning,
		CostUSD: account.UsageOf(u.Spend).CostUSD, UnpricedTokens: u.Tokens() - u.PricedTokens, PricedUSD: u.Cost.Dollars(),
	}
}

// writeUsageCSV writes all the pages of a query, with a column for each field of the JSON.
func (s *server) writeUsageCSV(ctx context.Context, w http.ResponseWriter, q db.UsageQuery) error {
	q.Limit = cmp.Or(q.Limit, usagePage)
	rows, err := s.Accounts.Usage(ctx, q)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="usage-%s-%s.csv"`, q.From, q.To))
	out := csv.NewWriter(w)
	defer out.Flush()
	var cells []string
	for field := range reflect.TypeFor[berth.DailyUsage]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		cells = append(cells, name)
	}
	for err = out.Write(cells); err == nil; rows, err = s.Accounts.Usage(ctx, q) {
		for _, row := range rows {
			cells = cells[:0]
			for _, value := range reflect.ValueOf(wireUsage(row)).Fields() {
				cells = append(cells, csvCell(reflect.Indirect(value)))
			}
			_ = out.Write(cells) // If the client has gone, ctx ends the next query.
		}
		if len(rows) < q.Limit {
			return nil
		}
		q.After = &rows[len(rows)-1].UsageKey
	}
	panic(http.ErrAbortHandler) // A bill must not look whole when it is not.
}

func csvCell(v reflect.Value) string {
	switch {
	case !v.IsValid():
		return ""
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'f', -1, 64)
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case strings.IndexAny(strings.TrimLeft(v.String(), " "), "=+-@'") == 0: // A spreadsheet would take it for a formula.
		return "'" + v.String()
	}
	return v.String()
}

func wireModelCall(c db.ModelCall) berth.ModelCall {
	millis := func(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
	if c.Status == db.Running {
		c.Spend, c.Took = db.Spend{}, time.Since(c.Began)
	}
	call := berth.ModelCall{
		Model: c.Model, Provider: c.Provider, Status: c.Status, Code: c.Code, HTTPStatus: c.HTTPStatus, RequestID: c.RequestID, Tries: c.Tries,
		StartedAt: c.Began, DurationMS: millis(c.Took), Usage: account.UsageOf(c.Spend),
	}
	if c.FirstByte > 0 {
		call.FirstByteMS = new(millis(c.FirstByte))
	}
	return call
}
