// Package image reads OCI and Docker images, and unpacks them into a layer.
package image

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

var platform = v1.Platform{OS: "linux", Architecture: runtime.GOARCH}

// IsReference tells an image from a snapshot's id, which has no ':' or '/'.
func IsReference(base string) bool { return strings.ContainsAny(base, ":/") }

// An Image is open, but its layers are not yet read.
type Image struct {
	// ID stands for all of its content.
	ID  string
	Env map[string]string

	image v1.Image
}

// Open opens "docker-archive:PATH", "oci:PATH", or an image in a registry,
// with the user's Docker credentials. ctx also bounds [Image.Unpack].
func Open(ctx context.Context, reference string) (*Image, error) {
	img, err := open(ctx, reference)
	if err != nil {
		return nil, err
	}
	id, err := img.ConfigName()
	if err != nil {
		return nil, err
	}
	config, err := img.ConfigFile()
	if err != nil {
		return nil, err
	}
	if p := config.Platform(); p != nil && (p.OS != platform.OS || p.Architecture != platform.Architecture) {
		return nil, fmt.Errorf("it is for %s, and this machine is %s", p, platform.String())
	}
	opened := &Image{ID: id.String(), Env: make(map[string]string), image: img}
	for _, entry := range config.Config.Env {
		if name, value, ok := strings.Cut(entry, "="); ok {
			opened.Env[name] = value
		}
	}
	return opened, nil
}

func open(ctx context.Context, reference string) (v1.Image, error) {
	if path, ok := strings.CutPrefix(reference, "docker-archive:"); ok {
		return tarball.ImageFromPath(path, nil)
	}
	if path, ok := strings.CutPrefix(reference, "oci:"); ok {
		return openLayout(path)
	}
	ref, err := name.ParseReference(strings.TrimPrefix(reference, "docker://"))
	if err != nil {
		return nil, err
	}
	return remote.Image(ref, remote.WithContext(ctx), remote.WithPlatform(platform), remote.WithAuthFromKeychain(authn.DefaultKeychain))
}

// openLayout returns a layout's one image for this platform.
func openLayout(path string) (v1.Image, error) {
	index, err := layout.ImageIndexFromPath(path)
	if err != nil {
		return nil, err
	}
	fits := func(d v1.Descriptor) bool { return d.Platform == nil || d.Platform.Satisfies(platform) }
	for { // "docker save" and buildx nest an index in the layout's.
		images, err1 := partial.FindImages(index, fits)
		indexes, err2 := partial.FindIndexes(index, fits)
		switch err := errors.Join(err1, err2); {
		case err != nil:
			return nil, err
		case len(images)+len(indexes) != 1:
			return nil, fmt.Errorf("it holds %d images for %s, and must hold one", len(images)+len(indexes), platform.String())
		case len(images) == 1:
			return images[0], nil
		}
		index = indexes[0]
	}
}
