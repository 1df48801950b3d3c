package berth

import (
	"context"
	"net/http"
	"time"
)

// PreviewOptions describe a preview.
type PreviewOptions struct {
	Port       int `json:"port" minimum:"1" maximum:"65535"`
	TTLSeconds int `json:"ttl_seconds,omitempty" minimum:"1" maximum:"604800" doc:"By default, 3600."`
}

// A Preview opens one port of a chat's sandbox in a browser, for anyone who has its URL.
type Preview struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Ports lists those that the chat's programs listen on. A parked chat has none.
func (c *Chat) Ports(ctx context.Context) ([]int, error) {
	var list struct{ Ports []int }
	err := c.client.call(ctx, http.MethodGet, c.path("/ports"), nil, &list)
	return list.Ports, err
}

// NewPreview makes a link to a port.
func (c *Chat) NewPreview(ctx context.Context, opts PreviewOptions) (Preview, error) {
	var preview Preview
	err := c.client.call(ctx, http.MethodPost, c.path("/previews"), opts, &preview)
	return preview, err
}
