package db

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"
)

// asJSON reads or writes a column that holds v, a pointer, as JSON.
type asJSON struct{ v any }

func (j asJSON) Value() (driver.Value, error) {
	b, err := json.Marshal(j.v)
	return string(b), err
}

func (j asJSON) Scan(column any) error {
	text, ok := column.(string)
	if !ok {
		return fmt.Errorf("JSON is stored as %T", column)
	}
	return json.Unmarshal([]byte(text), j.v)
}
