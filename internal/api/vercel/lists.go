package vercel

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/storage/db"
)

const (
	defaultLimit = 20
	maxLimit     = 100
)

var orders = map[string]db.StandaloneOrder{"": db.ByCreation, "createdAt": db.ByCreation, "name": db.ByName, "statusUpdatedAt": db.ByStatusChange}

func readPage(r *http.Request) (db.Page, error) {
	query := r.URL.Query()
	order := cmp.Or(query.Get("sortOrder"), "desc")
	limit, _ := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(defaultLimit)))
	switch {
	case limit < 1 || limit > maxLimit:
		return db.Page{}, fault.BadRequest("limit must be from 1 to %d.", maxLimit)
	case order != "asc" && order != "desc":
		return db.Page{}, fault.BadRequest(`sortOrder must be "asc" or "desc".`)
	}
	return db.Page{Cursor: query.Get("cursor"), Limit: limit, Ascending: order == "asc"}, nil
}

func wirePage[T any](name string, items []T, wire func(T) object, next string) object {
	pagination := object{"count": len(items), "next": nil}
	if next != "" {
		pagination["next"] = next
	}
	return object{name: api.Each(items, wire), "pagination": pagination}
}

func (s *server) list(w http.ResponseWriter, r *http.Request) error {
	page, err := readPage(r)
	if err != nil {
		return err
	}
	query := r.URL.Query()
	order, ok := orders[query.Get("sortBy")]
	if !ok {
		return fault.BadRequest(`sortBy must be "createdAt", "name" or "statusUpdatedAt".`)
	}
	filter := db.StandaloneFilter{NamePrefix: query.Get("namePrefix"), Tags: make(map[string]string), Order: order}
	for _, tag := range query["tags"] {
		name, value, ok := strings.Cut(tag, ":")
		if filter.Tags[name] = value; !ok {
			return fault.BadRequest("tags must be given as key:value.")
		}
	}
	list, next, err := s.Sandboxes.List(r.Context(), filter, page)
	return api.Reply(w, wirePage("sandboxes", list, wireSandbox, next), err)
}

func (s *server) listSessions(w http.ResponseWriter, r *http.Request) error {
	page, err := readPage(r)
	if err != nil {
		return err
	}
	list, next, err := s.Sandboxes.Sessions(r.Context(), r.URL.Query().Get("name"), page)
	return api.Reply(w, wirePage("sessions", list, wireSession, next), err)
}

func (s *server) listSnapshots(w http.ResponseWriter, r *http.Request) error {
	page, err := readPage(r)
	if err != nil {
		return err
	}
	list, next, err := s.Sandboxes.Snapshots(r.Context(), r.URL.Query().Get("name"), page)
	return api.Reply(w, wirePage("snapshots", list, wireSnapshot, next), err)
}
