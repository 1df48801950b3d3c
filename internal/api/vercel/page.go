package vercel

import (
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/berth/berth/internal/base/fault"
)

const (
	maxLimit = 100
	// maxTies is how far a page may go past its limit. The cursor is a time, so a page cannot end among items of one millisecond.
	maxTies = 100
)

// A page selects what was made after since and before until.
type page struct {
	since, until time.Time
	limit        int
}

func readPage(r *http.Request) (page, error) {
	values := map[string]int64{"since": 0, "until": math.MaxInt64 / 1000, "limit": 20}
	for name := range values {
		if text := r.URL.Query().Get(name); text != "" {
			n, err := strconv.ParseInt(text, 10, 64)
			if values[name] = n; err != nil || n < 0 || name == "limit" && (n == 0 || n > maxLimit) {
				return page{}, fault.BadRequest("%s cannot be %.40q: limit is from 1 to %d, and since and until are in milliseconds.", name, text, maxLimit)
			}
		}
	}
	return page{time.UnixMilli(values["since"]), time.UnixMilli(values["until"]), int(values["limit"])}, nil
}

// paginate selects a page from items that are newest first. The pagination's "next" is the "until" of the following page.
func paginate[T any](p page, all []T, made func(T) time.Time, wire func(T) object) (items []object, pagination object) {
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
