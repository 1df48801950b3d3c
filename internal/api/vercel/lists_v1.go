package vercel

import (
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/standalone"
	"github.com/berth/berth/internal/storage/db"
)

// maxTies is how far a period's page may go past its limit. The cursor is a time, so a page cannot end among items of one millisecond.
const maxTies = 100

// A period selects what was made after since and before until.
type period struct {
	since, until time.Time
	limit        int
}

func readPeriod(r *http.Request) (period, error) {
	times := map[string]int64{"since": 0, "until": math.MaxInt64 / 1000}
	for name := range times {
		if text := r.URL.Query().Get(name); text != "" {
			n, err := strconv.ParseInt(text, 10, 64)
			if times[name] = n; err != nil || n < 0 {
				return period{}, fault.BadRequest("%s must be a time in milliseconds.", name)
			}
		}
	}
	page, err := readPage(r)
	return period{time.UnixMilli(times["since"]), time.UnixMilli(times["until"]), page.Limit}, err
}

// paginate selects a page from items that are newest first. The pagination's "next" is the "until" of the following page.
func paginate[T any](p period, all []T, made func(T) time.Time, wire func(T) object) (items []object, pagination object) {
	items, pagination = []object{}, object{"next": nil, "prev": nil}
	var last time.Time
	for _, item := range all {
		at := made(item)
		if len(items) >= p.limit && !at.Equal(last) {
			pagination["next"] = last.UnixMilli()
			break
		}
		if !at.After(p.since) {
			break
		}
		if at.Before(p.until) {
			items, last = append(items, wire(item)), at
		}
	}
	pagination["count"] = len(items)
	return items, pagination
}

func (s *server) listV1(w http.ResponseWriter, r *http.Request) error {
	p, err := readPeriod(r)
	if err != nil {
		return err
	}
	all, _, err := s.Sandboxes.List(r.Context(), db.StandaloneFilter{Since: p.since, Until: p.until}, db.Page{Limit: p.limit + maxTies})
	items, pagination := paginate(p, all, func(b standalone.Sandbox) time.Time { return b.CreatedAt }, wireSandboxV1)
	return api.Reply(w, object{"sandboxes": items, "pagination": pagination}, err)
}

func (s *server) listSnapshotsV1(w http.ResponseWriter, r *http.Request) error {
	p, err := readPeriod(r)
	if err != nil {
		return err
	}
	all, err := s.Snapshots.List(r.Context())
	items, pagination := paginate(p, slices.DeleteFunc(all, db.Snapshot.Expired), func(snap db.Snapshot) time.Time { return snap.CreatedAt }, wireSnapshot)
	return api.Reply(w, object{"snapshots": items, "pagination": pagination}, err)
}
