package chat

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"path/filepath"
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
	// Open, if set, gives its content. Otherwise it is in the sandbox already.
	Open func(context.Context) (io.ReadCloser, error)
}

// FreePath returns path, with a number before its name if one of taken has it.
func FreePath(path string, taken []Attachment) string {
	dir, name := filepath.Split(path)
	for n := 1; slices.ContainsFunc(taken, func(a Attachment) bool { return a.Path == path }); n++ {
		path = fmt.Sprintf("%s%d-%s", dir, n, name)
	}
	return path
}

// attach puts the message's files in place, and adds them to the prompt.
func (t *turn) attach(ctx context.Context) (paths []string, _ error) {
	files := t.message.Files
	if len(files) == 0 {
		return nil, nil
	}
	if len(files) > MaxAttachments {
		return nil, fault.TooLarge.New("too_large", "The message has more files than the limit of %d.", MaxAttachments)
	}
	var list strings.Builder
	for _, f := range files {
		if slices.Contains(paths, f.Path) {
			return nil, fault.BadRequest("Two of the message's files are named %.200q.", f.Path)
		}
		paths = append(paths, f.Path)
		fmt.Fprintf(&list, "- %s\n", strings.ReplaceAll(sandbox.Abs(f.Path), "\n", `\n`))
	}
	t.prompt.Context = "<attached_files>\nThe user attached these files:\n" + list.String() + "</attached_files>"
	for _, f := range files {
		if f.Open != nil {
			content, err := f.Open(ctx)
			if err != nil {
				return nil, err
			}
			_, _, err = Upload(ctx, t.live.Sandbox, f.Path, content)
			if _ = content.Close(); err != nil {
				return nil, err
			}
		}
		if err := t.showImage(ctx, f.Path); err != nil {
			return nil, err
		}
	}
	return paths, nil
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
