// Package event defines the records of a chat's log.
//
// On the wire an event is one flat JSON object: seq, turn, time and type,
// then the fields of its [Data]. Later versions may add types, fields and
// constants, so a switch should pass over what it does not know.
package event

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"
)

// An Event is one numbered record of a chat's work.
type Event struct {
	Seq  int64 // from 1 in each chat, with no gaps
	Turn int   // from 1; 0 before the first
	Time time.Time
	Data Data
}

// Data is what happened. It holds one of this package's struct types, by
// value, so a type switch tells them apart.
type Data interface {
	// Type returns the name of the event on the wire.
	Type() string
}

// Unknown holds an event of a type that this version does not define.
type Unknown struct {
	Name   string
	Fields map[string]json.RawMessage
}

// Type implements [Data].
func (u Unknown) Type() string { return u.Name }

// MarshalJSON writes the fields as they were read.
func (u Unknown) MarshalJSON() ([]byte, error) {
	if u.Fields == nil {
		return []byte("{}"), nil
	}
	return encode(u.Fields)
}

// Types returns the zero value of every defined type.
func Types() []Data {
	return []Data{
		TurnStarted{}, TextDelta{}, ReasoningDelta{}, BlockRetracted{},
		ToolStarted{}, ToolOutput{}, ToolFinished{}, Artifact{}, Notice{}, TurnFinished{}, ChatRewound{},
		CallRequested{}, CallAnswered{}, ApprovalDecided{}, FilesDropped{}, BuildProgress{}, SourceProgress{}, SourceFetched{},
		SubagentText{}, SubagentReasoning{},
		ServiceStarting{}, ServiceReady{}, ServiceFailed{}, PlanUpdated{},
		MessageAccepted{}, MessageDelivered{}, MessageWithdrawn{}, TurnPaused{}, TurnResumed{},
	}
}

var typesByName = func() map[string]reflect.Type {
	types := make(map[string]reflect.Type)
	for _, d := range Types() {
		types[d.Type()] = reflect.TypeOf(d)
	}
	return types
}()

type header struct {
	Seq  int64     `json:"seq"`
	Turn int       `json:"turn"`
	Time time.Time `json:"time"`
	Type string    `json:"type"`
}

// MarshalJSON writes the event as one flat object on one line.
func (e Event) MarshalJSON() ([]byte, error) {
	if e.Data == nil {
		return nil, errors.New("event has no data")
	}
	head, err := encode(header{e.Seq, e.Turn, e.Time, e.Data.Type()})
	if err != nil {
		return nil, err
	}
	fields, err := encode(e.Data)
	if err != nil {
		return nil, fmt.Errorf("%s event: %w", e.Data.Type(), err)
	}
	if len(fields) == len("{}") {
		return head, nil
	}
	head[len(head)-1] = ','
	return append(head, fields[1:]...), nil
}

// UnmarshalJSON reads an event. A type that it does not know becomes [Unknown].
func (e *Event) UnmarshalJSON(b []byte) error {
	var h header
	if err := json.Unmarshal(b, &h); err != nil {
		return err
	}
	data, err := decode(h.Type, b)
	if err != nil {
		return fmt.Errorf("%s event: %w", h.Type, err)
	}
	*e = Event{h.Seq, h.Turn, h.Time, data}
	return nil
}

func decode(name string, b []byte) (Data, error) {
	if t, ok := typesByName[name]; ok {
		v := reflect.New(t)
		err := json.Unmarshal(b, v.Interface())
		return v.Elem().Interface().(Data), err
	}
	u := Unknown{Name: name}
	err := json.Unmarshal(b, &u.Fields)
	for _, key := range []string{"seq", "turn", "time", "type"} {
		delete(u.Fields, key)
	}
	return u, err
}

// encode is json.Marshal without HTML escaping, which would make code unreadable.
func encode(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}
