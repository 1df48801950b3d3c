package api

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/base/fault"
)

// PreviewPath is the path, on a preview's origin, that exchanges the signed link for a cookie.
const PreviewPath = "/.berth/open"

// A Preview grants access to one port of one chat. It is signed, and not stored.
type Preview struct {
	account.Issuer
	ChatID, ChatKey string
	Port            uint16
	Expires         time.Time
}

var previewLabel = regexp.MustCompile(`^p\d+-[0-9a-f]{24}\.`)

// IsPreview reports whether a request is for the origin of a preview, and so not for the API.
func IsPreview(r *http.Request) bool { return previewLabel.MatchString(strings.ToLower(r.Host)) }

// label begins the host name of a preview, which no other chat or port shares.
func (l Links) label(p Preview) string {
	return fmt.Sprintf("p%d-%.12x.", p.Port, sha256.Sum256([]byte(signature(l.Secrets.Lasting, "preview label", p.ChatKey))))
}

// PreviewURL returns the link of a preview.
func (l Links) PreviewURL(r *http.Request, p Preview) (string, error) {
	u, err := url.Parse(l.Origin(r))
	if err != nil {
		return "", fault.BadRequest("The request's Host is not a host.")
	}
	domain := l.PreviewDomain
	if ip := net.ParseIP(u.Hostname()); domain == "" && (u.Hostname() == "localhost" || ip.IsLoopback()) {
		domain = "localhost" // Browsers take every name below it for this machine.
	}
	if domain == "" {
		return "", fault.Unconfigured.New("no_preview_domain", "Previews need origins of their own. Start the server with --preview-domain.")
	}
	if u.Port() != "" {
		domain += ":" + u.Port()
	}
	claims, err := json.Marshal(p)
	text := base64.RawURLEncoding.EncodeToString(claims)
	return fmt.Sprintf("%s://%s%s%s?token=%s.%s", u.Scheme, l.label(p), domain, PreviewPath, text, l.Secrets.sign(p.Issuer, "preview", text)), err
}

// OpenPreview returns what a token allows, if it is good for r's origin.
func (l Links) OpenPreview(r *http.Request, token string) (p Preview, ok bool) {
	text, given, _ := strings.Cut(token, ".")
	claims, _ := base64.RawURLEncoding.DecodeString(text)
	ok = json.Unmarshal(claims, &p) == nil && hmac.Equal([]byte(given), []byte(l.Secrets.sign(p.Issuer, "preview", text)))
	return p, ok && time.Now().Before(p.Expires) && strings.HasPrefix(strings.ToLower(r.Host), l.label(p))
}
