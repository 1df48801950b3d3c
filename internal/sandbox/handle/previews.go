package handle

import (
	"context"

	"github.com/berth/berth/internal/storage/db"
)

// The records of previews are the API's own, and only kept here.

func (h Handle) previewHolder() db.PreviewHolder {
	return db.PreviewHolder{ChatKey: h.ChatKey, SandboxID: h.SandboxID}
}

// Previews returns those that have not expired, oldest first.
func (h Handle) Previews(ctx context.Context) ([]db.Preview, error) {
	return h.DB.Previews(ctx, h.previewHolder())
}

// DeletePreview revokes one.
func (h Handle) DeletePreview(ctx context.Context, id string) error {
	return h.DB.DeletePreview(ctx, h.previewHolder(), id)
}
