package e2e

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	ociregistry "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/berth/berth"
	tb "github.com/berth/berth/internal/testbed"
)

// tarLayer makes a layer from entries such as "dir/", "file=content", "link->target" and "hard=>target".
func tarLayer(t *testing.T, entries ...string) v1.Layer {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	for _, entry := range entries {
		h := &tar.Header{Typeflag: tar.TypeReg, Mode: 0o644, Uid: 1234, Gid: 99}
		var content string
		if name, target, ok := strings.Cut(entry, "->"); ok {
			h.Typeflag, h.Name, h.Linkname = tar.TypeSymlink, name, target
		} else if name, target, ok := strings.Cut(entry, "=>"); ok {
			h.Typeflag, h.Name, h.Linkname = tar.TypeLink, name, target
		} else if h.Name, content, _ = strings.Cut(entry, "="); strings.HasSuffix(entry, "/") {
			h.Typeflag, h.Mode = tar.TypeDir, 0o555
		}
		h.Size = int64(len(content))
		tb.Check(t, w.WriteHeader(h))
		tb.Must(io.WriteString(w, content))(t)
	}
	tb.Check(t, w.Close())
	return tb.Must(tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(buf.Bytes())), nil }))(t)
}

func newImage(t *testing.T, arch string, layers ...v1.Layer) v1.Image {
	config := &v1.ConfigFile{OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{Env: []string{"FROM_IMAGE=a=b", "HOME=/root"}}}
	return tb.Must(mutate.AppendLayers(tb.Must(mutate.ConfigFile(empty.Image, config))(t), layers...))(t)
}

func archive(t *testing.T, img v1.Image) string {
	path := filepath.Join(t.TempDir(), "image.tar")
	tb.Check(t, tarball.WriteToFile(path, name.MustParseReference("test:1"), img))
	return "docker-archive:" + path
}

// debian returns a root filesystem from debootstrap, which is made once for each machine.
func debian(t *testing.T) v1.Layer {
	needs(t, "root and debootstrap, on Debian", `[ "$(id -u)" = 0 ] && command -v debootstrap && grep -q '^ID=debian' /etc/os-release`)
	path := filepath.Join(tb.CacheDir(), "test-debian.tar.gz")
	if _, err := os.Stat(path); err != nil {
		// Its own mount namespace, so that nothing stays mounted if it fails.
		out, err := exec.Command("unshare", "--mount", "sh", "-ec", `. /etc/os-release
			mirror=$(cat /etc/apt/sources.list /etc/apt/sources.list.d/* 2>/dev/null | grep -v '^#' | grep -Eom1 'https?://[^ ]+/debian/?( |$)') || true
			debootstrap --variant=minbase $VERSION_CODENAME "$0" $mirror
			rm "$0"/var/cache/apt/archives/*.deb
			tar -C "$0" -c . | gzip -1 > "$1.new"; mv "$1.new" "$1"`, tb.TempDir(t), path).CombinedOutput()
		if err != nil {
			t.Fatalf("debootstrap: %v\n%s", err, out)
		}
	}
	return tb.Must(tarball.LayerFromFile(path))(t)
}

const nodeWarning = "no Node.js 20 or later runs on this base"

func TestDebianImage(t *testing.T) {
	t.Parallel()
	needBinary(t)
	img := newImage(t, runtime.GOARCH, debian(t),
		tarLayer(t, "app/", "app/gone=1", "app/kept=1", "app/old/", "app/old/file=1", "bin/through-link=1"),
		tarLayer(t, "app/.wh.gone", "app/old/new=2", "app/old/.wh..wh..opq", "app/twin=>app/kept", "usr/bin/.wh.tac"))

	images := ociregistry.New(ociregistry.Logger(log.New(io.Discard, "", 0)))
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "made-up" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, "", http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(w, r)
	}))
	defer registry.Close()
	host := registry.Listener.Addr().String()
	tb.Check(t, remote.Write(tb.Must(name.ParseReference(host+"/debian:test"))(t), img, remote.WithAuth(&authn.Basic{Username: "u", Password: "made-up"})))
	docker := t.TempDir()
	tb.Check(t, os.WriteFile(docker+"/config.json", fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte("u:made-up"))), 0o600))

	s := newBinary(t, withRegistries, "DOCKER_CONFIG="+docker)
	var output strings.Builder
	imported := berth.Build{Base: host + "/debian:test"}
	tb.Must(s.Build(t.Context(), imported, func(e berth.BuildEvent) { output.WriteString(e.Text) }))(t)
	debianNode := exec.Command("sh", "-c", `[ "$(node -p process.execPath)" = /usr/bin/node ] && ldd /usr/bin/node | grep libnode`).Run() == nil
	tb.Equal(t, "the import warns of Node.js", strings.Contains(output.String(), nodeWarning), debianNode)
	id, _ := s.build(t, imported)
	oci := t.TempDir()
	tb.Check(t, tb.Must(layout.Write(oci, empty.Index))(t).AppendImage(img))
	for _, base := range []string{archive(t, img), "oci:" + oci} {
		same, _ := s.build(t, berth.Build{Base: base})
		tb.Equal(t, base, same, id)
	}

	step := "apt-get update && apt-get install -y hello"
	if debianNode {
		step += " && ! command -v node && apt-get install -y --no-install-recommends nodejs" // The host's is Debian's, and stays there.
	} else {
		step += " && npm install lodash"
	}
	id, _ = s.build(t, berth.Build{Base: id, Steps: []berth.Step{sh(step)}})
	chat := s.chat(t, berth.ChatOptions{SnapshotID: id})
	tb.Equal(t, "the files", shell(t, chat, `hello; echo $FROM_IMAGE $HOME; cd /app; find . -type f | sort | xargs
		stat -c '%u:%g %a %h' kept /usr/bin/through-link /usr/bin/passwd; command -v tac python3 || true`),
		"Hello, world!\na=b /home/agent\n./kept ./old/new ./twin\n1234:99 644 2\n1234:99 644 1\n0:0 4755 1")
	tb.Equal(t, "a login shell's PATH", shell(t, chat, "bash -lc 'command -v codex'"), "/opt/berth/bin/codex")
	for _, cli := range allCLIs {
		tb.Contains(t, string(cli), say(t, s.chat(t, berth.ChatOptions{SnapshotID: id, CLI: cli}), "SHELL echo $FROM_IMAGE").Text(), "a=b")
	}
}

// withoutLibc is a build on an image in which only a static binary runs.
func withoutLibc(t *testing.T) berth.Build {
	return berth.Build{Base: archive(t, newImage(t, runtime.GOARCH, tarLayer(t, unique()+"=no libc")))}
}

func TestImageWhereNodeCannotRun(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	var output strings.Builder
	tb.Must(s.Build(t.Context(), withoutLibc(t), func(e berth.BuildEvent) { output.WriteString(e.Text) }))(t)
	tb.Contains(t, "the log", output.String(), nodeWarning, "install it in a step")
}

func TestImageWhereBerthCannotRun(t *testing.T) {
	t.Parallel()
	if tb.RaceBinary(t) == tb.Binary(t) {
		t.Skip("it needs a berth that is not static: set RACE=1")
	}
	_, err := sharedBinary(t).Build(t.Context(), withoutLibc(t), nil)
	buildFailed(t, err, "image_failed", "not a static binary", "CGO_ENABLED=0")
}

func TestBadImages(t *testing.T) {
	s := sharedServer(t)
	outside := tb.TempDir(t)
	tb.Check(t, os.WriteFile(outside+"/file", []byte("host"), 0o644))
	up := strings.Repeat("../", 20) + outside[1:]
	for _, entries := range [][]string{
		{up + "/file=image", up + "/new=image", outside + "/other=image"},
		{"link->" + outside, "link/file=image", "link/new=image"},
		{"link->" + up, "link/.wh.file", "link/.wh..wh..opq"},
		{"link->" + outside + "/file", "link=image"},
		{"dir/", "dir/sub/", "dir->" + filepath.Dir(outside), "dir/" + filepath.Base(outside) + "/"},
		{"dir/.wh..."},
		{"hard=>" + up + "/file", "hard=image"},
		{"usr->" + outside, "usr/new=image"},
	} {
		_, _ = s.Build(t.Context(), berth.Build{Base: archive(t, newImage(t, runtime.GOARCH, tarLayer(t, entries...)))}, nil)
		got := tb.Must(exec.Command("sh", "-c", `cd "$0"; stat -c %a .; ls -A; cat file; stat -c %h file`, outside).Output())(t)
		tb.Equal(t, fmt.Sprint(entries), string(got), "700\nfile\nhost1\n")
	}
	for base, cause := range map[string]string{
		archive(t, newImage(t, "s390x", tarLayer(t, "a=1"))): "s390x", "docker-archive:" + outside + "/missing": "no such file", "oci:" + outside: "index.json",
	} {
		_, err := s.Build(t.Context(), berth.Build{Base: base}, nil)
		buildFailed(t, err, "image_failed", cause)
	}
}
