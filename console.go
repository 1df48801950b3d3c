package berth

import (
	"context"
	"net/http"
	"time"
)

// A SignInLink opens the console once, with the rights of the key that made it.
type SignInLink struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

// NewSignInLink makes a link to the console.
func (c *Client) NewSignInLink(ctx context.Context) (SignInLink, error) {
	var link SignInLink
	err := c.call(ctx, http.MethodPost, "/v1/sign-in/links", nil, &link)
	return link, err
}
