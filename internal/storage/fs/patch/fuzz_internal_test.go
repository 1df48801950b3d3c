package patch

import (
	"os/exec"
	"strings"
	"testing"
)

// FuzzIndex reads an index, and takes it for its own shared one.
func FuzzIndex(f *testing.F) {
	for _, form := range []string{"--index-version=2", "--index-version=4", "--split-index"} {
		const script = `cd "$0"; git init -q; touch a ab abc; git add .; git update-index $1; git rm -qf ab; cat .git/index`
		data, err := exec.Command("sh", "-ec", script, f.TempDir(), form).Output()
		if parseIndex(data, maxMetadata).size == 0 {
			f.Fatalf("an index with %s cannot be read: %v", form, err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		const limit = 1000
		x := parseIndex(data, limit)
		if size := len(strings.Join(x.paths, "")); size > limit {
			t.Errorf("its paths take %d bytes", size)
		}
		dropDeleted(x.paths, x.deleted)
	})
}
