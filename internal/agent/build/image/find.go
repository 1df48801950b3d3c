package image

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// maxNesting bounds indexes within indexes. A layout's are not checked against their digests, and so can form a ring.
const maxNesting = 8

// find returns the image for this machine that a reference leads to.
func find(ctx context.Context, reference string) (v1.Image, error) {
	if path, ok := strings.CutPrefix(reference, "docker-archive:"); ok {
		return tarball.ImageFromPath(path, nil)
	}
	if path, ok := strings.CutPrefix(reference, "oci:"); ok {
		return findInLayout(path)
	}
	ref, err := name.ParseReference(strings.TrimPrefix(reference, "docker://"))
	if err != nil {
		return nil, err
	}
	found, err := remote.Get(ref, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return nil, err
	}
	if !found.MediaType.IsIndex() {
		return found.Image()
	}
	index, err := found.ImageIndex()
	if err != nil {
		return nil, err
	}
	return findInIndex(index)
}

// findInLayout refuses a layout with several images instead of picking the first, since its top index lists tags.
func findInLayout(path string) (v1.Image, error) {
	index, err := layout.ImageIndexFromPath(path)
	if err != nil {
		return nil, err
	}
	list, err := candidates(index)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(list, func(d v1.Descriptor) bool { return d.Digest != list[0].Digest }) {
		return nil, fmt.Errorf("it holds several images for %s, and must hold one", platform.String())
	}
	return findInIndex(index)
}

// findInIndex takes the first entry that fits, as the OCI image spec's image-index.md asks.
func findInIndex(index v1.ImageIndex) (v1.Image, error) {
	for range maxNesting {
		list, err := candidates(index)
		switch {
		case err != nil:
			return nil, err
		case len(list) == 0:
			return nil, fmt.Errorf("it holds no image for %s", platform.String())
		case list[0].MediaType.IsImage():
			return index.Image(list[0].Digest)
		}
		if index, err = index.ImageIndex(list[0].Digest); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("its indexes are nested too deeply")
}

// candidates returns an index's entries that may be for this machine. Those that
// need a later variant of its CPU, such as amd64/v3, count only if there is no other.
func candidates(index v1.ImageIndex) ([]v1.Descriptor, error) {
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	var baseline, later []v1.Descriptor
	for _, d := range manifest.Manifests {
		switch {
		case !d.MediaType.IsImage() && !d.MediaType.IsIndex(), isAttachment(d):
		case d.Platform != nil && !d.Platform.Satisfies(platform):
		case d.Platform == nil || slices.Contains([]string{"", "v1", "v8"}, d.Platform.Variant): // the baseline variants of amd64 and arm64
			baseline = append(baseline, d)
		default:
			later = append(later, d)
		}
	}
	if baseline == nil {
		return later, nil
	}
	return baseline, nil
}

// isAttachment reports whether an entry is about an image, as a signature or a bill of materials is.
func isAttachment(d v1.Descriptor) bool {
	// Some tools give an image's own entry the type of its config.
	kind := types.MediaType(d.ArtifactType)
	return kind != "" && !kind.IsConfig() || d.Annotations["io.containerd.manifest.subject"] != ""
}
