package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	tb "github.com/berth/berth/internal/testbed"
)

// A gitServer is git http-backend on loopback, with TLS and a token. Below /files it serves its directory, and /token says what it was sent.
type gitServer struct {
	*httptest.Server
	root  string
	token atomic.Value
	// named is its URL under the host's own name, which a sandbox's programs can reach with no proxy.
	named string
}

func newGitServer(t *testing.T) *gitServer {
	g := &gitServer{root: t.TempDir()}
	g.token.Store(unique())
	backend := &cgi.Handler{
		Path: g.sh(t, "command -v git"), Args: []string{"http-backend"}, Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + g.root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=git"},
	}
	g.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch {
		case r.URL.Path == "/token":
			fmt.Fprintln(w, "has the token:", password == g.token.Load())
		case password != g.token.Load():
			http.Error(w, "", http.StatusUnauthorized)
		case strings.HasPrefix(r.URL.Path, "/files/"):
			http.StripPrefix("/files", http.FileServer(http.Dir(g.root))).ServeHTTP(w, r)
		default:
			backend.ServeHTTP(w, r)
		}
	}))
	key := tb.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "git"}, NotAfter: time.Now().Add(time.Hour), DNSNames: []string{egress.HostName}, IPAddresses: []net.IP{{127, 0, 0, 1}},
	}
	der := tb.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))(t)
	tb.Check(t, os.WriteFile(g.root+"/ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o644))
	g.TLS, g.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}, log.New(io.Discard, "", 0)
	g.StartTLS()
	t.Cleanup(g.Close)
	g.named = strings.Replace(g.URL, "127.0.0.1", egress.HostName, 1)
	return g
}

// sh runs a script in the server's directory. There, "repo NAME" makes the repository NAME.git and enters its checkout, and "publish" pushes that.
func (g *gitServer) sh(t *testing.T, script string) string {
	t.Helper()
	const functions = `repo() { git init -q --bare -b main "$ROOT/$1.git"; git init -q -b main "$ROOT/work/$1"; cd "$ROOT/work/$1"; git remote add origin "$ROOT/$1.git"; }
		publish() { git add -A; git commit -qm "$1"; git push -q --tags origin HEAD; }
	`
	cmd := exec.Command("sh", "-ec", functions+script)
	cmd.Dir, cmd.Env = g.root, []string{
		"PATH=" + os.Getenv("PATH"), "ROOT=" + g.root, "GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.invalid", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.invalid",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// network lists the server under both of its names.
func (g *gitServer) network() berth.Network {
	return berth.Network{strings.TrimPrefix(g.URL, "https://"), strings.TrimPrefix(g.named, "https://")}
}

// berth starts a server whose operator lists the git server, and trusts its certificate.
func (g *gitServer) berth(t *testing.T, config string, settings ...string) *server {
	ceiling := marshal(append(g.network(), berth.NetworkPackages, "*.example.invalid"))
	return configured(t, "network.ceiling = "+ceiling+"\n"+config, append(settings, "SSL_CERT_FILE="+g.root+"/ca.pem")...)
}

func (g *gitServer) credential(address string) berth.Credential {
	return berth.Credential{URL: address, Username: "git", Token: g.token.Load().(string)}
}

// options are those of a chat that starts from a repository, and has the server's token.
func (g *gitServer) options(source berth.GitSource) berth.ChatOptions {
	source.URL = g.URL + source.URL
	return berth.ChatOptions{Source: &berth.Source{Git: &source}, Network: g.network(), Credentials: []berth.Credential{g.credential(g.URL)}}
}
