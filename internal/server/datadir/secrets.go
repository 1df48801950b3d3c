package datadir

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"strings"
)

// Token returns the stored admin key, or "".
func (d Dir) Token() string { return d.read("token") }

// EnsureToken returns the stored admin key, and makes one if there is none.
func (d Dir) EnsureToken() (string, error) { return d.ensureSecret("token") }

// EnsureLinkSecret returns the key that signs links, and makes one if there is none.
func (d Dir) EnsureLinkSecret() (string, error) { return d.ensureSecret("link-secret") }

// EnsureSealingSecret returns the key that seals the secrets in the database, and makes one if there is none.
func (d Dir) EnsureSealingSecret() (string, error) { return d.ensureSecret("secret") }

func (d Dir) ensureSecret(name string) (string, error) {
	if secret := d.read(name); secret != "" {
		return secret, nil
	}
	if _, err := os.ReadFile(d.Join(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	secret := "berth_" + strings.ToLower(rand.Text())
	return secret, d.write(name, secret)
}

// CopyIdentity gives another directory this one's keys, and then its format, which makes it a data directory.
func (d Dir) CopyIdentity(to Dir) (err error) {
	for _, name := range []string{"token", "link-secret", "secret", "format"} {
		if text := d.read(name); text != "" && err == nil {
			err = to.write(name, text)
		}
	}
	return err
}
