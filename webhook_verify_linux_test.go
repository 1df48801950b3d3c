package berth_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

func TestVerifyWebhook(t *testing.T) {
	const secret, body = "whsec_bWFkZSB1cCBmb3IgdGhpcyB0ZXN0IGFsb25l", `{"type":"ping"}`
	signed := func(age time.Duration) http.Header {
		at := time.Now().Add(-age)
		signature := tb.Must(tb.Must(standardwebhooks.NewWebhook(secret))(t).Sign("id", at, []byte(body)))(t)
		return http.Header{"Webhook-Id": {"id"}, "Webhook-Timestamp": {fmt.Sprint(at.Unix())}, "Webhook-Signature": {"v1,b2xk " + signature}}
	}
	tb.Equal(t, "the type", tb.Must(berth.VerifyWebhook(secret, signed(time.Minute), []byte(body)))(t).Type, "ping")
	for name, c := range map[string]struct {
		secret, body string
		header       http.Header
		want         string
	}{
		"another body":   {secret, body + " ", signed(0), "signature"},
		"another secret": {strings.Replace(secret, "bW", "bX", 1), body, signed(0), "signature"},
		"no secret":      {"", body, signed(0), "secret"},
		"no headers":     {secret, body, nil, "signature"},
		"old":            {secret, body, signed(time.Hour), "timestamp"},
		"early":          {secret, body, signed(-time.Hour), "timestamp"},
	} {
		_, err := berth.VerifyWebhook(c.secret, c.header, []byte(c.body))
		tb.Contains(t, name, fmt.Sprint(err), c.want)
	}
}
