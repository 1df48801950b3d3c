package berth

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// PreviewOptions describe a preview: of a port, or of a folder.
type PreviewOptions struct {
	Port         int      `json:"port,omitempty" minimum:"1" maximum:"65535"`
	Dir          string   `json:"dir,omitempty" doc:"In place of port, a folder of the workspace to serve as a static site. It wakes no sandbox."`
	Turn         *int     `json:"turn,omitempty" minimum:"0" doc:"A chat's folder as of this turn's end. By default it is as last saved."`
	Path         string   `json:"path,omitempty" doc:"Where the link leads; by default, /."`
	EmbedOrigins []string `json:"embed_origins,omitempty" maxItems:"32" doc:"The origins of the pages that may frame it."`
	ReportErrors bool     `json:"report_errors,omitempty" doc:"Adds a script to its pages in a frame, which posts their path, errors and failed requests to the parent."`
	TTLSeconds   int      `json:"ttl_seconds,omitempty" minimum:"1" maximum:"604800" doc:"By default, 3600."`
}

// A Preview opens one port or folder of a sandbox in a browser, for anyone who has its URL.
type Preview struct {
	ID           string    `json:"id"`
	URL          string    `json:"url" doc:"In a list, it is empty for one that another key has made."`
	ExpiresAt    time.Time `json:"expires_at"`
	Port         int       `json:"port,omitempty"`
	Dir          string    `json:"dir,omitempty"`
	Turn         *int      `json:"turn,omitempty"`
	EmbedOrigins []string  `json:"embed_origins,omitempty"`
	ReportErrors bool      `json:"report_errors,omitempty"`
}

// A Route is the public URL of one of a plain sandbox's ports. It needs no key and no cookie, and stays the same for the sandbox's life.
type Route struct {
	Port      int    `json:"port"`
	Subdomain string `json:"subdomain" doc:"The first label of the URL's host, which is its secret."`
	URL       string `json:"url" doc:"An origin, to which paths can be appended."`
	LocalURL  string `json:"local_url,omitempty" doc:"Set if url is below localhost, which browsers and curl resolve but many programs cannot: the same port below the server's own address, at /ports/SUBDOMAIN."`
}

// Ports lists those that the sandbox's programs listen on. One that is parked or stopped has none.
func (w *Workspace) Ports(ctx context.Context) ([]int, error) {
	var list struct{ Ports []int }
	err := w.client.call(ctx, http.MethodGet, w.path("/ports"), nil, &list)
	return list.Ports, err
}

// NewPreview makes a link to a port or a folder.
func (w *Workspace) NewPreview(ctx context.Context, opts PreviewOptions) (Preview, error) {
	var preview Preview
	err := w.client.call(ctx, http.MethodPost, w.path("/previews"), opts, &preview)
	return preview, err
}

// Previews lists those that have not expired, oldest first.
func (w *Workspace) Previews(ctx context.Context) ([]Preview, error) {
	var list struct{ Previews []Preview }
	err := w.client.call(ctx, http.MethodGet, w.path("/previews"), nil, &list)
	return list.Previews, err
}

// RevokePreview ends a preview, also in the browsers that have it open.
func (w *Workspace) RevokePreview(ctx context.Context, id string) error {
	return w.client.call(ctx, http.MethodDelete, w.path("/previews/"+url.PathEscape(id)), nil, nil)
}
