package chat

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"syscall"

	"github.com/berth/berth/event"
	"github.com/berth/berth/internal/driver"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/media"
	"github.com/berth/berth/internal/sandbox"
)

// Limits on the files that come with a message.
const (
	MaxAttachments = 100
	maxImages      = 10
	maxImage       = 3_750_000 // 5 MB in base64, which is the most that every provider takes
)

// An Attachment is a file that comes with a message.
type Attachment struct {
	Path string // relative to the workspace
	// Open, if set, gives its content, which gets a free name if Path has another. Otherwise it is in the sandbox already.
	Open func(context.Context) (io.ReadCloser, error)

	content io.Reader // once it has been fetched
}

// fetchFiles makes sure of the message's files, and leaves the sandbox as it is.
func (t *turn) fetchFiles(ctx context.Context) error {
	t.message.Files = slices.Clone(t.message.Files)
	for i, f := range t.message.Files {
		if f.Open == nil {
			file, err := t.live.Open(ctx, f.Path)
			if err != nil {
				return err
			}
			file.Close()
			continue
		}
		source, err := f.Open(ctx)
		if err != nil {
			return err
		}
		t.message.Files[i].content, err = t.files.add(bufio.NewReader(http.MaxBytesReader(nil, source, t.files.room())))
		if _ = source.Close(); t.files.room() == 0 && err != nil {
			return fault.TooLarge.New("too_large", "The message's files are over the limit of %d GiB in all.", MaxUpload>>30)
		}
		if err != nil {
			return err
		}
	}
	if t.files.size < checkEvery {
		return nil
	}
	return t.cfg.Fleet.CheckRoom(t.chat.SandboxID, 0, t.files.size+roomAhead)
}

// attach puts the files that were fetched in place for good, and adds all of the message's to the prompt.
func (t *turn) attach(ctx context.Context, w *Write) (paths []string, _ error) {
	if len(t.message.Files) == 0 {
		return nil, nil
	}
	var list strings.Builder
	for _, f := range t.message.Files {
		if f.content != nil { // A message that is sent again finds its files there.
			upload, err := w.add(ctx, f.Path, f.content, true)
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
		fmt.Fprintf(&list, "- %s\n", strings.ReplaceAll(sandbox.Abs(f.Path), "\n", `\n`))
	}
	t.prompt.Context = "<attached_files>\nThe user attached these files:\n" + list.String() + "</attached_files>"
	return paths, t.persist(ctx, t.chat.SandboxID, w)
}

// showImage adds a file to the prompt if it is an image. It fails if there is no such file.
func (t *turn) showImage(ctx context.Context, path string) error {
	content, err := t.live.ReadFile(ctx, path, maxImage)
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
