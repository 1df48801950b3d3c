package berth

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/berth/berth/event"
)

// ErrCancelled is the error of [Result] for a turn that was cancelled.
var ErrCancelled = errors.New("the turn was cancelled")

// Result runs a turn, and returns its result as a T. Unless the message has an OutputSchema, it gets [SchemaFor] T.
// A turn that fails gives an [*event.Failure], whose code is "result_invalid" if the model gave nothing that fits.
//
// As with [Chat.Send], ending ctx does not stop the turn. Its calls, if it makes any, are for another client to answer.
func Result[T any](ctx context.Context, chat *Chat, m Message) (value T, err error) {
	if m.OutputSchema == nil {
		if m.OutputSchema, err = SchemaFor[T](); err != nil {
			return value, err
		}
	}
	var finished event.TurnFinished
	for e, err := range chat.SendMessage(ctx, m) {
		if err != nil {
			return value, err
		}
		finished, _ = e.Data.(event.TurnFinished)
	}
	switch {
	case finished.Error != nil:
		return value, finished.Error
	case finished.Status == event.Cancelled:
		return value, ErrCancelled
	}
	dec := json.NewDecoder(bytes.NewReader(finished.Result))
	dec.UseNumber() // so that a number in an any keeps its digits
	if err := dec.Decode(&value); err != nil {
		return value, fmt.Errorf("decode the turn's result: %w", err)
	}
	return value, nil
}

// SchemaFor returns the JSON Schema of a type, which may not contain itself. A struct's field is required unless its json tag
// has omitempty or omitzero. Its jsonschema tag describes it to the model.
func SchemaFor[T any]() (json.RawMessage, error) {
	schema, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[json.RawMessage](): {Types: []string{"object", "array", "string", "number", "boolean", "null"}},
		reflect.TypeFor[json.Number]():     {Type: "number"},
		reflect.TypeFor[big.Int]():         {Type: "integer"},
		reflect.TypeFor[time.Time]():       {Type: "string", Format: "date-time"},
	}})
	if err != nil {
		return nil, fmt.Errorf("make a schema: %w", err)
	}
	text, err := json.Marshal(schema)
	if string(text) == "true" { // the short form for any value, which the server does not take
		text = []byte("{}")
	}
	return text, err
}
