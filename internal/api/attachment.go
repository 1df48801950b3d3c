package api

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/url"
	"strings"

	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/fault"
	"github.com/berth/berth/internal/gateway"
)

// UploadsPath is where the server has the files that were sent ahead of a chat.
const UploadsPath = "/agent-api/uploads/"

// An Opener gives the content of a [chat.Attachment].
type Opener = func(context.Context) (io.ReadCloser, error)

// OpenBytes gives content that is at hand.
func OpenBytes(content []byte) Opener {
	return func(context.Context) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }
}

// OpenURL gives the content of a data URL, of a link to one of the server's
// own uploads, or of a URL that the chat's network policy allows.
func (b Backend) OpenURL(c chat.Chat, address string) Opener {
	return func(ctx context.Context) (io.ReadCloser, error) {
		if rest, ok := strings.CutPrefix(address, "data:"); ok {
			content, err := decodeData(rest)
			if err != nil {
				return nil, fault.BadRequest("A file's data URL cannot be read: %v.", err)
			}
			return OpenBytes(content)(ctx)
		}
		if u, err := url.Parse(address); err == nil {
			if i := strings.LastIndex(u.Path, UploadsPath); i >= 0 && b.checkLink(ctx, u.Path[i:], u.Query()) == nil {
				return b.Uploads.Get(ctx, u.Path[i+len(UploadsPath):])
			}
		}
		return b.Gateway.Fetch(ctx, gateway.Access{Policy: c.Settings.Network}, address)
	}
}

func decodeData(rest string) ([]byte, error) {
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
