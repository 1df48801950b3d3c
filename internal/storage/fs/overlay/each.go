package overlay

import (
	"errors"
	"io/fs"
	"path"
)

// Each calls visit for all that is below a directory, depth first and in order of name, as if the directory were at dir.
// It follows no link. visit may return [fs.SkipDir] to leave out what is below an entry.
func (v View) Each(dir string, visit func(name string, entry View) error) error {
	names, err := v.Names()
	if err != nil {
		return err
	}
	for _, name := range names {
		child, err := v.Child(name)
		if name = path.Join(dir, name); err == nil && child.Exists() {
			err = visit(name, child)
		}
		if err == nil && child.IsDir() {
			err = child.Each(name, visit)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}
