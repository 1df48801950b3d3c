package berth

import (
	"context"
	"net/http"
	"net/url"
)

// Approvals says whether what no rule matches waits for an answer.
type Approvals string

// The settings of approvals.
const (
	ApprovalsNever  Approvals = "never"
	ApprovalsAlways Approvals = "always"
)

// A RememberedAnswer holds again, in its chat, for the same command in the same directory, the same path or the same tool.
type RememberedAnswer struct {
	ID       string `json:"id"`
	Approved bool   `json:"approved"`
	Command  string `json:"command,omitempty" doc:"Its first 500 bytes. All of it must be the same."`
	Dir      string `json:"cwd,omitempty" doc:"Of the command."`
	Path     string `json:"path,omitempty"`
	Tool     string `json:"tool,omitempty"`
}

// RememberedAnswers returns the answers to approvals that were given with Remember, oldest first.
func (c *Chat) RememberedAnswers(ctx context.Context) ([]RememberedAnswer, error) {
	var list struct{ Answers []RememberedAnswer }
	err := c.client.call(ctx, http.MethodGet, c.path("/remembered"), nil, &list)
	return list.Answers, err
}

// ForgetAnswer removes a remembered answer, at once.
func (c *Chat) ForgetAnswer(ctx context.Context, id string) error {
	return c.client.call(ctx, http.MethodDelete, c.path("/remembered/"+url.PathEscape(id)), nil, nil)
}
