package snapshot

import (
	"errors"
	"path/filepath"

	"github.com/berth/berth/internal/base/ident"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/layer"
)

// Scratch returns an unused path on the layers' filesystem.
func (w *Writer) Scratch() string {
	dir := filepath.Join(w.store.scratch, ident.New("tmp"))
	w.scratch = append(w.scratch, dir)
	return dir
}

// Seal makes a layer of a directory that nothing has mounted, by renaming it.
func (w *Writer) Seal(dir string) (db.Layer, error) { return w.seal(dir, ident.New("layer")) }

func (w *Writer) seal(dir, id string) (db.Layer, error) {
	w.unrecorded = true
	w.keepLayer(id)
	release, err := w.store.storage.add(id, dir)
	if err != nil {
		return db.Layer{}, err
	}
	return w.using(id, release), nil
}

// using keeps a layer on disk until the writer is closed, and returns its record.
func (w *Writer) using(id string, release func()) db.Layer {
	w.releases = append(w.releases, release)
	return db.Layer{ID: id, Size: diskUsage(filepath.Join(w.store.layers, id))}
}

// WriteLayer returns the layer called id. Unless it is there already, fill writes it.
func (w *Writer) WriteLayer(id string, fill func(*layer.Writer) error) (db.Layer, error) {
	w.keepLayer(id)
	if release, ok := w.store.storage.find(id); ok {
		return w.using(id, release), nil
	}
	tmp := w.Scratch()
	files := layer.HostFormat().NewWriter(tmp)
	if err := errors.Join(fill(files), files.Err()); err != nil {
		return db.Layer{}, err
	}
	return w.seal(tmp, id)
}
