package image_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/compression"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/berth/berth/internal/agent/build/image"
	"github.com/berth/berth/internal/storage/fs/layer"
	tb "github.com/berth/berth/internal/testbed"
)

// newImage returns an image whose variable NAME is label. Each layer is a list of empty files, compressed with zstd.
func newImage(t *testing.T, label string, layers ...string) v1.Image {
	config := &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}, Config: v1.Config{Env: []string{"NAME=" + label}}}
	img := tb.Must(mutate.ConfigFile(empty.Image, config))(t)
	for _, files := range layers {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		for file := range strings.FieldsSeq(files) {
			tb.Check(t, w.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: file, Mode: 0o644}))
		}
		tb.Check(t, w.Close())
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
		l := tb.Must(tarball.LayerFromOpener(open, tarball.WithCompression(compression.ZStd), tarball.WithMediaType(types.OCILayerZStd)))(t)
		img = tb.Must(mutate.AppendLayers(img, l))(t)
	}
	return img
}

func index(entries ...mutate.IndexAddendum) v1.ImageIndex {
	return mutate.AppendManifests(empty.Index, entries...)
}

func inLayout(t *testing.T, entries ...mutate.IndexAddendum) string {
	return "oci:" + string(tb.Must(layout.Write(t.TempDir(), index(entries...)))(t))
}

// opened returns the label of the image that a reference leads to, or the error.
func opened(t *testing.T, reference string) string {
	img, err := image.Open(t.Context(), reference)
	if err != nil {
		return err.Error()
	}
	return img.Env["NAME"]
}

func TestIndexes(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	tb.Check(t, os.WriteFile(os.Getenv("DOCKER_CONFIG")+"/config.json", []byte("{}"), 0o600))
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()

	on := func(label, arch, variant string) mutate.IndexAddendum {
		return mutate.IndexAddendum{Add: newImage(t, label), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch, Variant: variant}}}
	}
	first, second, later, foreign := on("first", runtime.GOARCH, ""), on("second", runtime.GOARCH, ""), on("later", runtime.GOARCH, "v3"), on("foreign", "s390x", "")
	attestation := mutate.IndexAddendum{Add: newImage(t, "attestation"), Descriptor: v1.Descriptor{Annotations: map[string]string{"io.containerd.manifest.subject": "sha256:1"}}}
	for i, c := range []struct {
		index v1.ImageIndex
		want  string
	}{
		{index(foreign, first, second), "first"},
		{index(later, first), "first"},
		{index(foreign, later), "later"},
		{index(attestation, mutate.IndexAddendum{Add: index(foreign, first)}), "first"},
		{index(foreign), "it holds no image for linux/" + runtime.GOARCH},
	} {
		pushed := fmt.Sprintf("%s/app:%d", server.Listener.Addr(), i)
		tb.Check(t, remote.WriteIndex(tb.Must(name.ParseReference(pushed))(t), c.index))
		for _, reference := range []string{pushed, inLayout(t, mutate.IndexAddendum{Add: c.index})} {
			tb.Equal(t, reference, opened(t, reference), c.want)
		}
	}
	tb.Equal(t, "an image with two tags", opened(t, inLayout(t, first, attestation, first)), "first")
	tb.Contains(t, "two images", opened(t, inLayout(t, first, second)), "several images")
	chart := tb.Must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{}))(t)
	tb.Contains(t, "an artifact", opened(t, inLayout(t, mutate.IndexAddendum{Add: chart})), "not a container image")
}

func TestWhiteouts(t *testing.T) {
	for top, want := range map[string]string{
		"a/.wh.old":              "a/b/old keep",
		".wh.a a/b/new":          "a/b/new keep",
		"a/b/new .wh.a":          "a/b/new keep",
		"a/b/new a/.wh..wh..opq": "a/b/new keep",
		"new .wh.new":            "a/b/old a/old keep new",
		"a a/.wh.old":            "a keep",
		"a a/.wh..wh..opq":       "a keep",
	} {
		img := tb.Must(image.Open(t.Context(), inLayout(t, mutate.IndexAddendum{Add: newImage(t, "", "a/old a/b/old keep", top)})))(t)
		dir := t.TempDir() + "/layer"
		tb.Check(t, img.Unpack(t.Context(), dir, layer.Single, func(int, int) {}))
		var files []string
		tb.Check(t, fs.WalkDir(os.DirFS(layer.Path(dir, "/")), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files = append(files, path)
			}
			return err
		}))
		tb.Equal(t, top, strings.Join(files, " "), want)
	}
}
