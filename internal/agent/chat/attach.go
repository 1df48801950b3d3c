package chat

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/storage/fs/layer"
	"github.com/berth/berth/internal/storage/fs/media"
)

// Limits on the files that come with a message.
const (
	MaxAttachments = 100
	maxImages      = 10
	maxImage       = 3_750_000 // 5 MB in base64, which is the most that every provider takes
)

// An Attachment is a file that comes with a message. It has a Path, or else a URL or Open.
type Attachment struct {
	Path string // of one that is in the workspace already

	// Any other goes to ./uploads, where it gets a number if its name is taken.
	Name      string
	MediaType string // gives a name to one that has none
	URL       string // a data URL, or one that the chat's network policy allows
	Open      func(context.Context) (io.ReadCloser, error)

	content io.Reader // once it has been fetched
}

// place returns the path that the file has, or is to have if that is free.
func (a Attachment) place() (string, error) {
	if a.Path != "" {
		return a.Path, nil
	}
	extensions, _ := mime.ExtensionsByType(a.MediaType)
	return UploadPath(cmp.Or(a.Name, "attachment"+append(extensions, "")[0]))
}

// UploadPath returns the place for a file of any name. Only its last element counts,
// on Unix or Windows. A backslash at its end parts nothing, and so is kept.
func UploadPath(name string) (string, error) {
	base := name[strings.LastIndexAny(strings.TrimRight(name, `\`), `/\`)+1:]
	if base == "" || base == "." || base == ".." || len(base) > 255 || strings.ContainsRune(base, 0) {
		return "", fault.BadRequest("%.80q is not a file's name, of up to 255 bytes.", name)
	}
	return "uploads/" + base, nil
}

// open returns the content of a file that is not in the sandbox.
func (t *turn) open(ctx context.Context, f Attachment, network egress.Policy) (io.ReadCloser, error) {
	if rest, ok := strings.CutPrefix(f.URL, "data:"); ok {
		content, err := decodeDataURL(rest)
		if err != nil {
			return nil, fault.BadRequest("A file's data URL cannot be read: %v.", err)
		}
		return io.NopCloser(bytes.NewReader(content)), nil
	}
	if t.message.Redo != 0 { // The client has its link from the stored history.
		old, err := t.Turn(ctx, t.chat, t.message.Redo)
		if err != nil {
			return nil, err
		}
		path, _ := f.place()
		if started, _ := t.log.Started(ctx, old); slices.Contains(started.Files, path) {
			file, _, err := t.AttachedFile(ctx, t.chat, old.Number, path)
			if err != nil {
				return nil, err
			}
			return file.Open()
		}
	}
	if f.Open != nil {
		return f.Open(ctx)
	}
	return t.cfg.Gateway.Fetch(ctx, egress.Access{Policy: network}, f.URL)
}

func decodeDataURL(rest string) ([]byte, error) {
	header, data, ok := strings.Cut(rest, ",")
	text, err := url.PathUnescape(data)
	switch {
	case !ok:
		return nil, errors.New("it has no comma")
	case err != nil || !strings.HasSuffix(header, ";base64"):
		return []byte(text), err
	}
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "=\r\n"))
}

// fetchFiles makes sure of the message's files, and leaves the sandbox as it is.
func (t *turn) fetchFiles(ctx context.Context, network egress.Policy) error {
	t.message.Files = slices.Clone(t.message.Files)
	for i, f := range t.message.Files {
		if f.Path != "" {
			file, err := t.lease.Open(ctx, f.Path)
			if err != nil {
				return err
			}
			file.Close()
			continue
		}
		source, err := t.open(ctx, f, network)
		if err != nil {
			return err
		}
		t.message.Files[i].content, err = t.files.Add(bufio.NewReader(http.MaxBytesReader(nil, source, t.files.Room())))
		if _ = source.Close(); t.files.Room() == 0 && err != nil {
			return fault.TooLarge.New("too_large", "The message's files are over the limit of %d GiB in all.", fleet.MaxFile>>30)
		}
		if err != nil {
			return err
		}
	}
	return t.lease.CheckRoom(t.files.Size())
}

// attach puts the files that were fetched in place for good, and adds all of the message's to the prompt.
func (t *turn) attach(ctx context.Context, w *fleet.Write) (paths []string, _ error) {
	if len(t.message.Files) == 0 {
		return nil, nil
	}
	var list strings.Builder
	for _, f := range t.message.Files {
		if f.content != nil { // A message that is sent again finds its files there.
			path, _ := f.place() // It has been checked.
			upload, err := w.AddOrReuse(ctx, path, f.content)
			if f.Path = upload.Path; err != nil {
				return nil, err
			}
		}
		if slices.Contains(paths, f.Path) {
			continue
		}
		if err := t.showImage(ctx, f.Path); err != nil {
			return nil, err
		}
		paths = append(paths, f.Path)
		fmt.Fprintf(&list, "- %s\n", strings.ReplaceAll(layer.Abs(f.Path), "\n", `\n`))
	}
	t.prompt.Context = "<attached_files>\nThe user attached these files:\n" + list.String() + "</attached_files>"
	return paths, w.Persist(ctx)
}

// showImage adds a file to the prompt if it is an image. It fails if there is no such file.
func (t *turn) showImage(ctx context.Context, path string) error {
	content, err := t.lease.ReadFile(ctx, path, maxImage)
	tooBig := errors.Is(err, syscall.EFBIG)
	if err != nil && !tooBig {
		return err
	}
	// By content: a provider refuses the whole request for a file that is not what its name says.
	if media.ImageType(content) == "" && (!tooBig || !strings.HasPrefix(media.Type(path, nil), "image/")) {
		return nil
	}
	var mediaType string
	if !tooBig {
		content, mediaType, err = media.ForModel(content, t.driver.Info().Provider.ImageTypes)
	}
	if tooBig || len(content) > maxImage || len(t.prompt.Images) == maxImages {
		err = fmt.Errorf("the model is shown up to %d images of %d bytes", maxImages, maxImage)
	}
	if err != nil {
		t.message.Notices = append(t.message.Notices, event.Notice{Level: event.Warning, Text: fmt.Sprintf("%s is attached only as a file: %v.", path, err)})
	} else {
		t.prompt.Images = append(t.prompt.Images, driver.Image{MediaType: mediaType, Base64: base64.StdEncoding.EncodeToString(content)})
	}
	return nil
}
