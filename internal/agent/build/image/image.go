// Package image reads OCI and Docker images, and unpacks them into a layer.
package image

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

var platform = v1.Platform{OS: "linux", Architecture: runtime.GOARCH}

// IsReference tells an image from a snapshot's id, which has no ':' or '/'.
func IsReference(base string) bool { return strings.ContainsAny(base, ":/") }

// An Image is open, but its layers are not yet read.
type Image struct {
	// ID is the digest of the image's config, which covers all of its content.
	ID  string
	Env map[string]string

	image v1.Image
}

// Open opens "docker-archive:PATH", "oci:PATH", or an image in a registry,
// with the user's Docker credentials. ctx also bounds [Image.Unpack].
func Open(ctx context.Context, reference string) (*Image, error) {
	img, err := find(ctx, reference)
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
	if config.RootFS.Type != "layers" {
		return nil, errors.New("it is not a container image: its config lists no layers")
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
