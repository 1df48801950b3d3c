package model

import (
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/berth/berth/internal/base/safejson"
)

// A rule says what one value in a request to the model may be. It returns nil, or the first part that is not allowed.
// Rules read the request in place, and see every copy of a repeated name, since providers differ on which one counts.
type rule func(v value, in scope) *violation

// A scope is the context in which a rule checks a value.
type scope struct {
	search        bool    // The sandbox's policy allows the provider's web search.
	bareReasoning *bool   // see [ownReasoning]
	model         *string // takes the name of the model
}

// A violation is a part of a request that the gateway does not pass.
type violation struct{ path, what string }

func (v *violation) Error() string {
	if v.path == "" {
		return "The gateway does not pass " + v.what + "."
	}
	return fmt.Sprintf("The gateway does not pass %s in a model call, at %s.", v.what, v.path[1:])
}

// below adds a step to the front of a violation's path.
func (v *violation) below(step string) *violation {
	v.path = step + v.path
	return v
}

// check applies a rule to a whole request.
func (r rule) check(body []byte, in scope) *violation {
	if safejson.CheckDepth(body) != nil || !gjson.ValidBytes(body) {
		return &violation{what: "a model call that is not JSON, or is nested too deeply"}
	}
	return r(value(strings.TrimSpace(unsafe.String(unsafe.SliceData(body), len(body)))), in) // A conversion would copy it. Nothing changes a body.
}

func anything(value, scope) *violation { return nil }

// oneOf allows these strings and booleans.
func oneOf(values ...string) rule {
	return func(v value, _ scope) *violation {
		if text := v.parse().String(); !slices.Contains(values, text) {
			return &violation{what: fmt.Sprintf("%.40q", text)}
		}
		return nil
	}
}

// list allows an array of items, one item by itself, or a plain string in their place.
func list(item rule) rule {
	return func(v value, in scope) *violation {
		if v.isString() {
			return nil
		}
		if !v.isArray() {
			return item(v, in)
		}
		index := 0
		for element := range v.elements() {
			if found := item(element, in); found != nil {
				return found.below(fmt.Sprintf("[%d]", index))
			}
			index++
		}
		return nil
	}
}

// fields has the rules for an object's members, by name. A member that is null always passes.
type fields map[string]rule

// only allows these members, and those named in free with any value.
func (f fields) only(free ...string) rule {
	return f.members(func(name string) bool { return slices.Contains(free, name) })
}

// among applies these rules, and allows any other member.
func (f fields) among() rule { return f.members(func(string) bool { return true }) }

func (f fields) members(isFree func(name string) bool) rule {
	return func(v value, in scope) *violation {
		if !v.isObject() {
			return &violation{what: "a value that is no object"}
		}
		for name, member := range v.members() {
			switch check := f[name]; {
			case member == "null":
			case check != nil:
				if found := check(member, in); found != nil {
					return found.below("." + name)
				}
			case !isFree(name):
				return &violation{path: fmt.Sprintf(".%.40s", name), what: "this field"}
			}
		}
		return nil
	}
}

// kinds has the rules for objects by the value of one member, their tag. "" is for an object that lacks it.
type kinds map[string]rule

// by allows these kinds, as the member named tag gives them.
func (k kinds) by(tag string) rule {
	return func(v value, in scope) *violation {
		var kind string
		var copies int
		for name, member := range v.members() {
			if name == tag {
				kind, copies = member.parse().String(), copies+1
			}
		}
		switch {
		case !v.isObject() || copies > 1:
			return &violation{what: "a value that has not one " + tag}
		case k[kind] == nil:
			return &violation{what: fmt.Sprintf("the %s %.40q", tag, kind)}
		}
		return k[kind](v, in)
	}
}

// and adds kinds that need no further check.
func (k kinds) and(free ...string) kinds {
	for _, kind := range free {
		k[kind] = anything
	}
	return k
}
