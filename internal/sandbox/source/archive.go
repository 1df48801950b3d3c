package source

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/dustin/go-humanize"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/fleet"
)

// unpack downloads an archive to the server's disk, where it is checked whole, and then unpacks it in the sandbox.
func (j Job) unpack(ctx context.Context, lease *fleet.Lease, p *progress) error {
	body, err := j.Network.Fetch(ctx, j.Access, "The source", j.Source.Archive)
	if err != nil {
		return err
	}
	spool := lease.NewSpool()
	defer spool.Close()
	download := &download{Reader: http.MaxBytesReader(nil, body, spool.Room()), progress: p}
	archive, err := spool.Add(bufio.NewReader(download))
	_ = body.Close()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return fault.TooLarge.New("too_large", "The source's archive is over the limit of %d GiB.", fleet.MaxFile>>30)
	}
	if download.err != nil {
		return Failed("its download broke off: %v.", download.err)
	}
	if err != nil {
		return err
	}
	p.stop()
	p.say(fmt.Sprint("Unpacking ", humanize.Bytes(download.size)), true)
	return lease.Unpack(ctx, ".", archive, true)
}

// A download reports what is read from it.
type download struct {
	io.Reader
	progress *progress
	size     uint64
	err      error // the server's, as opposed to the disk's
}

func (d *download) Read(b []byte) (int, error) {
	n, err := d.Reader.Read(b)
	if d.size += uint64(n); err != io.EOF {
		d.err = err
	}
	d.progress.moved()
	d.progress.say(fmt.Sprint("Downloading: ", humanize.Bytes(d.size)), false)
	return n, err
}
