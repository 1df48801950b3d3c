package model

import (
	"bytes"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"
)

// An amendment changes a request, and not what it means, for a provider that refuses it as the CLI wrote it.
type amendment struct {
	cause *regexp.Regexp // matches the refusals that it may cure
	// apply returns the amended request, and whether that differs.
	apply func(body []byte) ([]byte, bool)
}

// A need is an amendment that a provider has asked for.
type need struct {
	of   *upstream
	what *amendment
}

// amend applies an amendment to the call's body, and reports whether that has changed it.
func (c *call) amend(a *amendment) bool {
	body, changed := a.apply(c.body)
	if changed {
		c.body = body
	}
	return changed
}

// amendFor changes the call so that it may not be refused in this way again, and reports whether it could.
func (c *call) amendFor(r *refusal) bool {
	if r.code != CodeRefused || !slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusUnprocessableEntity}, r.status) {
		return false
	}
	for _, a := range c.amendments {
		if a.cause.MatchString(r.body) && c.amend(a) {
			c.amended = append(c.amended, a)
			return true
		}
	}
	return false
}

// keepAmendments has the grant's later calls to the provider amended at once, now that it has taken this one.
func (c *call) keepAmendments() {
	for _, a := range c.amended {
		c.needs.Store(need{c.to, a}, true)
	}
}

// editList replaces each item of an object's list by what edit returns, or drops it for nil. It reports whether that changed any.
func editList(object []byte, name string, edit func(item []byte) []byte) (_ []byte, changed bool) {
	edited := editMembers(object, func(members map[string]json.RawMessage) bool {
		list := gjson.ParseBytes(members[name])
		if !list.IsArray() {
			return false
		}
		var items [][]byte
		for _, item := range list.ForEach {
			was := []byte(item.Raw)
			now := edit(was)
			if changed = changed || !bytes.Equal(now, was); now != nil {
				items = append(items, now)
			}
		}
		members[name] = slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
		return changed
	})
	return edited, changed
}

// setMember replaces a member that an object has, or removes it for nil.
func setMember(object []byte, name string, value []byte) []byte {
	return editMembers(object, func(members map[string]json.RawMessage) bool {
		was, had := members[name]
		if delete(members, name); value != nil {
			members[name] = value
		}
		return had && !bytes.Equal(was, value)
	})
}

// editMembers returns an object as edit leaves it, if that reports a change. Of a repeated name only the last is kept.
func editMembers(object []byte, edit func(map[string]json.RawMessage) (changed bool)) []byte {
	var members map[string]json.RawMessage
	if json.Unmarshal(object, &members) != nil || members == nil || !edit(members) {
		return object
	}
	edited, _ := json.Marshal(members) // The values are valid.
	return edited
}
