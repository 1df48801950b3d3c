// Package archive reads and writes trees of files as tar, gzipped tar and zip.
package archive

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/heavy"
)

// The limits on any archive.
const (
	MaxEntries  = 250_000 // with the directories that their names imply
	MaxUnpacked = 8 << 30
)

const (
	maxNames   = 32 << 20 // bytes of all names and links' targets
	maxPath    = 4000     // Linux takes 4,095 bytes, of which the destination needs some.
	maxElement = 255

	// An archive may unpack to maxRatio times its size, or to minUnpacked if that is more.
	maxRatio    = 100
	minUnpacked = 512 << 20

	blockSize = 4 << 10 // what a file is taken to cost on disk, at least
)

// An entry is a member of an archive, in any format.
type entry struct {
	name    string
	mode    fs.FileMode // its type and permissions
	size    int64
	target  string // of a link
	hard    bool   // It is another name for the entry that target names.
	modTime time.Time
}

// An Archive has been read to its end, and found whole and safe: it has only files, directories and links, no
// name or link leads out of it, and no entry lies below a link or a file. Of two entries with one name, the later counts.
type Archive struct {
	file     *io.SectionReader
	job      *heavy.Job
	top      string // what is stripped from each name, with its slash
	diskSize int64
}

// Open checks an archive, whose format it tells from the first bytes. With stripTop, if all entries are in one directory, that
// directory's content stands for the whole. Reading it, now and later, is part of job.
func Open(ctx context.Context, job *heavy.Job, file *io.SectionReader, stripTop bool) (*Archive, error) {
	a, t := &Archive{file: file, job: job}, newTree()
	limit := min(max(maxRatio*file.Size(), minUnpacked), MaxUnpacked)
	var entries, names int
	var size int64
	err := a.each(func(e entry, content io.Reader) error {
		entries, names = entries+1, names+len(e.name)+len(e.target)
		if err := cmp.Or(t.add(e), context.Cause(ctx)); err != nil {
			return err
		}
		switch {
		case max(entries, t.size) > MaxEntries || names > maxNames:
			return errTooMany
		case e.size > limit-size:
			return tooLarge(e.name, limit)
		}
		size += e.size
		_, err := io.Copy(job.Writer(io.Discard), content)
		return damaged(e.name, err)
	}, limit)
	if err != nil {
		return nil, err
	}
	if stripTop {
		a.top = t.stripTop()
	}
	if out := t.escaping(); len(out) > 0 {
		culprit := out[max(0, slices.IndexFunc(out, func(link *node) bool { return strings.HasPrefix(link.target, "/") }))] // Others may only lead to it.
		return nil, invalid("The link %.200q leads out of the archive, to %.200q.", culprit.name, culprit.target)
	}
	a.diskSize = size + int64(t.size)*blockSize
	return a, nil
}

// DiskSize returns how many bytes the archive takes once it is unpacked, at most.
func (a *Archive) DiskSize() int64 { return a.diskSize }

// WriteTar writes the archive as a tar with clean, relative names. A directory need not come before its entries, or at all.
func (a *Archive) WriteTar(w io.Writer) error {
	out, buf := tar.NewWriter(w), make([]byte, 64<<10)
	err := a.each(func(e entry, content io.Reader) error {
		name, inside := strings.CutPrefix(e.name, a.top)
		if e.hard {
			e.target = strings.TrimPrefix(e.target, a.top)
		}
		if e.name = name; !inside {
			return nil
		}
		if err := out.WriteHeader(e.tarHeader()); err != nil {
			return err
		}
		_, err := io.CopyBuffer(a.job.Writer(out), content, buf)
		return err
	}, MaxUnpacked)
	return cmp.Or(err, out.Close())
}

// each calls f for each entry, with its name cleaned. The content is empty unless the entry is a file. limit is the most
// that the archive may unpack to, which some formats show early.
func (a *Archive) each(f func(entry, io.Reader) error, limit int64) error {
	read := readTar
	if isZip(a.file) {
		read = readZip
	}
	return read(io.NewSectionReader(a.file, 0, a.file.Size()), limit, func(e entry, content io.Reader) (err error) {
		a.job.Step(0)
		if e.name, err = cleanName(e.name); err == nil && e.hard {
			e.target, err = cleanName(e.target)
		}
		switch {
		case err != nil:
			return err
		case e.name == "" && e.mode.IsDir(), e.hard && e.target == e.name: // tar links a file to itself if it is named twice.
			return nil
		case e.name == "":
			return invalid("The archive has an entry with no name.")
		case e.mode.IsDir():
			e.mode |= 0o700
		case e.mode == 0: // The archive's maker left it out.
			e.mode = 0o644
		}
		if !e.mode.IsRegular() || e.hard {
			e.size, content = 0, strings.NewReader("")
		}
		return f(e, content)
	})
}

// cleanName drops a name's empty and "." elements.
func cleanName(name string) (string, error) {
	elements := slices.DeleteFunc(strings.Split(name, "/"), func(s string) bool { return s == "" || s == "." })
	switch {
	case strings.HasPrefix(name, "/") || slices.Contains(elements, ".."):
		return "", invalid("The name %.200q leads out of the archive: it is absolute, or has \"..\".", name)
	case strings.ContainsRune(name, 0):
		return "", invalid("The name %.200q has a NUL.", name)
	case len(name) > maxPath || slices.ContainsFunc(elements, func(s string) bool { return len(s) > maxElement }):
		return "", invalid("The name %.200q is over the limit of %d bytes, or of %d between two slashes.", name, maxPath, maxElement)
	}
	return strings.Join(elements, "/"), nil
}

var errTooMany = fault.TooLarge.New("too_large", "The archive is over the limit of %d entries, or of %d MiB of their names.", MaxEntries, maxNames>>20)

func tooLarge(name string, limit int64) error {
	return fault.TooLarge.New("too_large", "With %.200q the archive unpacks to over %s, the limit for one of its size.", name, humanize.IBytes(uint64(limit)))
}

func invalid(format string, args ...any) error {
	return fault.Invalid.New("invalid_archive", format, args...)
}

// damaged explains an error, which may be nil, from reading an archive at or after the named entry.
func damaged(name string, err error) error {
	if _, ownDisk := errors.AsType[*fs.PathError](err); err == nil || ownDisk || fault.Code(err) != "" {
		return err
	}
	if name == "" {
		return invalid("This is not a whole tar, gzipped tar or zip: %v.", err)
	}
	return invalid("The archive is cut short or damaged at %.200q: %v.", name, err)
}
