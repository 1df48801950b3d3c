package berth

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
)

// An ArchiveFormat is a kind of archive.
type ArchiveFormat string

// The formats.
const (
	Tar ArchiveFormat = "tar"
	Tgz ArchiveFormat = "tgz"
	Zip ArchiveFormat = "zip"
)

// WriteArchiveOptions say where an archive is unpacked.
type WriteArchiveOptions struct {
	Path     string // a directory, relative to /workspace; it is made if need be
	StripTop bool   // If all entries are in one directory, what is in that is unpacked.
}

// WriteArchive unpacks a tar, a gzipped tar or a zip in the sandbox. It replaces files of the same
// names, and leaves the others. If it fails, nothing has changed.
func (w *Workspace) WriteArchive(ctx context.Context, archive io.Reader, opts WriteArchiveOptions) error {
	query := url.Values{"path": {opts.Path}, "strip_top": {strconv.FormatBool(opts.StripTop)}}
	resp, err := w.client.send(ctx, http.MethodPut, w.path("/archive?"+query.Encode()), archive, nil)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// ArchiveOptions say what an archive has. The zero value is a tar of all /workspace, as it is now.
type ArchiveOptions struct {
	Format    ArchiveFormat
	Path      string // a directory, relative to /workspace; names are relative to it
	Turn      *int   // as of the end of this turn of a chat
	GitIgnore bool   // Leave out what git ignores, and .git.
}

// OpenArchive streams a directory, with its modes and links. It does not wake the sandbox.
func (w *Workspace) OpenArchive(ctx context.Context, opts ArchiveOptions) (io.ReadCloser, error) {
	query := url.Values{"format": {string(opts.Format)}, "path": {opts.Path}, "gitignore": {strconv.FormatBool(opts.GitIgnore)}}
	if opts.Turn != nil {
		query.Set("turn", turnParam(*opts.Turn))
	}
	return w.get(ctx, "/archive?"+query.Encode())
}
