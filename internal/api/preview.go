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

// A PreviewGrant is what a preview's link says. It is signed.
type PreviewGrant struct {
	account.Issuer
	ID              string `json:",omitempty"` // of its record; a link from before there were records has none
	ChatID, ChatKey string
	SandboxID       string `json:",omitempty"` // of a plain sandbox, in place of those
	Port            uint16 // zero for a folder
	Folder          string `json:",omitempty"` // a hash that sets it apart from its sandbox's other folders
	Expires         time.Time
}

// A Preview opens one port or folder of one chat or plain sandbox. It is stored as JSON, so no name here may change.
type Preview struct {
	PreviewGrant
	Dir          string   `json:",omitempty"`
	Turn         *int     `json:",omitempty"` // of Dir; nil follows the latest
	Path         string   `json:",omitempty"` // where its link leads
	EmbedOrigins []string `json:",omitempty"`
	ReportErrors bool     `json:",omitempty"`
	ByToken      bool     `json:",omitempty"` // A chat token made it.
}

// A preview's host begins with a label that is its port's or folder's. Or, for a frame that can have no cookie, with one that is its own and a secret.
var (
	sharedLabel = regexp.MustCompile(`^p\d+-[0-9a-f]{24}\.`)
	secretLabel = regexp.MustCompile(`^(preview-[0-9a-z]{20})-[0-9a-f]{32}\.`)
)

// IsPreview reports whether a request is for a preview or a sandbox's route, and so not for the API.
func IsPreview(r *http.Request) bool {
	subdomain, _ := RouteOf(r)
	return subdomain != "" || isLinkHost(r)
}

func isLinkHost(r *http.Request) bool {
	return sharedLabel.MatchString(strings.ToLower(r.Host)) || PreviewOfHost(r) != ""
}

// PreviewOfHost returns the id in the secret origin that a request is for, or "".
func PreviewOfHost(r *http.Request) string {
	if match := secretLabel.FindStringSubmatch(strings.ToLower(r.Host)); match != nil {
		return strings.Replace(match[1], "-", "_", 1)
	}
	return ""
}

// label is the same for all previews of one port or folder, so that an app's cookies and storage last.
func (l Links) label(g PreviewGrant) string {
	return fmt.Sprintf("p%d-%.12x.", g.Port, sha256.Sum256([]byte(signature(l.Secrets.Lasting, "preview label", g.ChatKey+g.SandboxID+g.Folder))))
}

// SecretHost returns the host, beside r's, whose name is itself a preview's credential.
func (l Links) SecretHost(r *http.Request, g PreviewGrant) string {
	_, domain, _ := strings.Cut(strings.ToLower(r.Host), ".")
	return fmt.Sprintf("%s-%.16x.%s", strings.Replace(g.ID, "_", "-", 1), sha256.Sum256([]byte(l.Secrets.sign(g.Issuer, "preview host", g.ID))), domain)
}

// previewOrigin returns the origin below which r's client finds previews.
func (l Links) previewOrigin(r *http.Request) (*url.URL, error) {
	u, err := url.Parse(l.Origin(r))
	if err != nil {
		return nil, fault.BadRequest("The request's Host is not a host.")
	}
	domain := l.PreviewDomain
	if ip := net.ParseIP(u.Hostname()); domain == "" && (u.Hostname() == "localhost" || ip.IsLoopback()) {
		domain = "localhost" // Browsers take every name below it for this machine.
	}
	if domain == "" {
		return nil, fault.Unconfigured.New("no_preview_domain", "Previews need origins of their own. Start the server with --preview-domain.")
	}
	if u.Port() != "" {
		domain += ":" + u.Port()
	}
	return &url.URL{Scheme: u.Scheme, Host: domain}, nil
}

// PreviewURL returns the link of a preview.
func (l Links) PreviewURL(r *http.Request, p Preview) (string, error) {
	u, err := l.previewOrigin(r)
	if err != nil {
		return "", err
	}
	claims, err := json.Marshal(p.PreviewGrant)
	text := base64.RawURLEncoding.EncodeToString(claims)
	link := fmt.Sprintf("%s://%s%s%s?token=%s.%s", u.Scheme, l.label(p.PreviewGrant), u.Host, PreviewPath, text, l.Secrets.sign(p.Issuer, "preview", text))
	if p.Path != "" {
		link += "&path=" + url.QueryEscape(p.Path)
	}
	return link, err
}

// OpenPreview returns what a token allows, if it is good for r's origin.
func (l Links) OpenPreview(r *http.Request, token string) (g PreviewGrant, ok bool) {
	text, given, _ := strings.Cut(token, ".")
	claims, _ := base64.RawURLEncoding.DecodeString(text)
	ok = json.Unmarshal(claims, &g) == nil && hmac.Equal([]byte(given), []byte(l.Secrets.sign(g.Issuer, "preview", text)))
	return g, ok && time.Now().Before(g.Expires) && strings.HasPrefix(strings.ToLower(r.Host), l.label(g))
}

// localPath matches a path that no browser takes for another origin's.
var localPath = regexp.MustCompile(`^/($|[^/\\\x00-\x20\x7f][^\x00-\x1f\x7f]*$)`)

// CheckPreviewPath reports a path to open that would lead out of a preview.
func CheckPreviewPath(path string) error {
	if !localPath.MatchString(path) || len(path) > 2000 {
		return fault.BadRequest(`path must begin with one "/", and have at most 2000 bytes and no control character.`)
	}
	return nil
}
