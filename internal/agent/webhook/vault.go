package webhook

import (
	"context"
	"encoding/json"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/seal"
	"github.com/berth/berth/internal/storage/db"
)

// A receiver is the part of a webhook that is sealed. Its URL is, since that can hold a token.
type receiver struct {
	URL string `json:"url"`
	Key []byte `json:"key"` // signs its requests
}

type vault struct{ key seal.Key }

func newVault(secret string) vault { return vault{seal.NewKey(secret, "berth webhooks")} }

func (v vault) seal(w db.Webhook, to receiver) string {
	text, _ := json.Marshal(to) // It is plain data.
	return v.key.Seal(text, w.Tenant+" "+w.ID)
}

func (v vault) open(w db.Webhook) (to receiver, _ error) {
	text, err := v.key.Open(w.Sealed, w.Tenant+" "+w.ID)
	if err != nil {
		return to, fault.Unconfigured.New("secrets_unreadable",
			"The webhook was stored under another BERTH_SECRET than the server has. Make it again, or give the server its old secret.")
	}
	err = json.Unmarshal(text, &to)
	return to, err
}

// CheckSecret fails if secret does not open all the webhooks of the tenant of ctx.
func CheckSecret(ctx context.Context, database *db.DB, secret string) error {
	v := newVault(secret)
	list, err := database.Webhooks(ctx)
	for i := 0; i < len(list) && err == nil; i++ {
		_, err = v.open(list[i])
	}
	return err
}
