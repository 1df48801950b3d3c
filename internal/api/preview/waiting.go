package preview

import (
	_ "embed"
	"fmt"
	"html/template"
	"net/http"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/sandbox/handle"
	"github.com/berth/berth/internal/sandbox/service"
)

var (
	//go:embed pages.html
	pagesText string
	pages     = template.Must(template.New("").Parse(pagesText))
)

// sendStatus tells the waiting page how its port is doing. It neither wakes the sandbox nor keeps it live.
func (v *visit) sendStatus() error {
	status, err := v.box.PortStatus(v.r.Context(), v.Port)
	v.w.Header().Set("Cache-Control", "no-store")
	return api.Reply(v.w, map[string]any{"state": status.State}, err)
}

// sendWaitingPage sets about opening a port, and shows a browser what is happening meanwhile. Anyone with the link sees it, so it has no log.
func (v *visit) sendWaitingPage() error {
	if !v.box.Stopped {
		v.box.Revive()
	}
	status, err := v.box.PortStatus(v.r.Context(), v.Port)
	if err != nil {
		return err
	}
	page := struct {
		State              service.State
		Title, Text, Check string
	}{service.Starting, "Starting the app…", "This page reloads when it is ready.", statusPath}
	switch status.State {
	case service.Stopped:
		if page.Title = "Waking the app…"; v.box.Stopped {
			page.State, page.Title, page.Text = status.State, "The sandbox has stopped", "This page reloads once it is resumed."
		}
	case service.Failed:
		page.State, page.Title = status.State, "The app has failed"
		page.Text = fmt.Sprintf("The service “%s” has failed, and its log says why. This page reloads once it runs.", status.Name)
	case handle.Closed:
		page.State, page.Title = status.State, "The app is not running"
		page.Text = fmt.Sprintf("Nothing answers HTTP on port %d. This page reloads once something does.", v.Port)
	}
	v.w.Header().Set("Retry-After", "1")
	return v.sendPage(http.StatusServiceUnavailable, "waiting", page)
}

func (v *visit) sendPage(status int, name string, data any) error {
	h := v.w.Header()
	v.guard(h)
	h.Set("Content-Type", "text/html; charset=utf-8")
	h.Set("Cache-Control", "no-store")
	v.w.WriteHeader(status)
	_ = pages.ExecuteTemplate(v.w, name, data) // It fails only if the browser has gone.
	return nil
}
