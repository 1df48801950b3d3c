package preview

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/handle"
	"github.com/berth/berth/internal/storage/fs/media"
	"github.com/berth/berth/internal/storage/fs/overlay"
)

// serveFolder serves a directory of a checkpoint as a static site. It follows no link, so nothing outside that directory shows.
func (v *visit) serveFolder() error {
	if v.r.Method != http.MethodGet && v.r.Method != http.MethodHead {
		v.w.Header().Set("Allow", "GET, HEAD")
		v.w.WriteHeader(http.StatusMethodNotAllowed)
		return nil
	}
	name := path.Clean("/" + v.r.URL.Path)
	view, err := v.box.Folder(v.r.Context(), *cmp.Or(v.Turn, new(handle.Latest)), path.Join(v.Dir, name))
	switch {
	case err != nil:
		return err
	case view.IsFile():
		return v.sendFile(name, view.Top())
	case !view.IsDir():
		return fault.NotFound.New("file_not_found", "There is no file %.200q.", name)
	case !strings.HasSuffix(v.r.URL.Path, "/"): // Its pages' relative links need the slash.
		http.Redirect(v.w, v.r, (&url.URL{Path: strings.TrimSuffix(name, "/") + "/", RawQuery: v.r.URL.RawQuery}).String(), http.StatusFound)
		return nil
	}
	index, err := view.Child("index.html")
	switch {
	case err != nil:
		return err
	case index.IsFile():
		return v.sendFile("index.html", index.Top())
	}
	return v.sendListing(path.Join(v.Dir, name), view)
}

func (v *visit) sendFile(name string, file overlay.Node) error {
	mediaType, err := media.TypeOfFile(name, file)
	if err != nil {
		return err
	}
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	h := v.w.Header()
	h.Set("Content-Type", mediaType)
	h.Set("Cache-Control", "private, no-store")
	if v.guard(h); v.reports() {
		_, _ = io.Copy(v.w, addScript(h, content))
	} else {
		http.ServeContent(v.w, v.r, "", time.Time{}, content)
	}
	return nil
}

func (v *visit) sendListing(title string, dir overlay.View) error {
	type entry struct{ Name, Link string }
	names, err := dir.Names()
	if err != nil {
		return err
	}
	entries := make([]entry, len(names))
	for i, name := range names {
		entries[i] = entry{name, "./" + url.PathEscape(name)}
	}
	return v.sendPage(http.StatusOK, "listing", map[string]any{"Title": title, "Entries": entries})
}
