package api

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/db"
)

// WithParams refuses a query with an unknown or repeated parameter, since ignoring a filter would return the
// wrong rows. A name that ends in "[KEY]" accepts any key there.
func WithParams(next Handler, names ...string) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if IsLink(r) && CallerOf(r.Context()).KeyID == "" { // Mail and chat programs add tracking parameters to links.
			return next(w, r)
		}
		query, err := url.ParseQuery(r.URL.RawQuery)
		if err != nil {
			return fault.BadRequest("The query cannot be read: %.100v.", err)
		}
		for _, name := range slices.Sorted(maps.Keys(query)) {
			general := name
			if object, key, ok := strings.Cut(name, "["); ok && strings.HasSuffix(key, "]") {
				general = object + "[KEY]"
			}
			switch known := slices.Contains(names, general); {
			case !known && len(names) == 0:
				return fault.BadRequest("There is no parameter %.40q. This route takes none.", name)
			case !known:
				return fault.BadRequest("There is no parameter %.40q. This route takes: %s.", name, strings.Join(names, ", "))
			case len(query[name]) > 1:
				return fault.BadRequest("The parameter %.40q is given more than once.", name)
			}
		}
		return next(w, r)
	}
}

// Number parses a parameter that is absent, or a whole number from low to high.
func Number(name, text string, fallback, low, high int64) (int64, error) {
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < low || n > high {
		return 0, fault.BadRequest("%s must be a whole number from %d to %d, not %.40q.", name, low, high, text)
	}
	return n, nil
}

// ReadPage parses the parameters limit and cursor.
func ReadPage(r *http.Request) (db.Page, error) {
	limit, err := Number("limit", r.URL.Query().Get("limit"), 50, 1, 500)
	return db.Page{Cursor: r.URL.Query().Get("cursor"), Limit: int(limit)}, err
}
