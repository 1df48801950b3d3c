// Package seal encrypts the secrets that the database holds, with AES-256-GCM.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
)

// A Key seals one kind of secret. It is safe for concurrent use.
type Key struct{ aead cipher.AEAD }

// NewKey derives a key from the server's secret. Stored data depends on purpose, so a purpose must never change.
func NewKey(secret, purpose string) Key {
	// None of these can fail, since the sizes are fixed.
	key, _ := hkdf.Key(sha256.New, []byte(secret), nil, purpose, 32)
	block, _ := aes.NewCipher(key)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return Key{aead}
}

// Seal encrypts value to base64 text. place is authenticated with it, so the text cannot be moved to another tenant's row.
func (k Key) Seal(value []byte, place string) string {
	return base64.StdEncoding.EncodeToString(k.aead.Seal(nil, nil, value, []byte(place)))
}

// Open returns what Seal was given. It fails under another secret or place.
func (k Key) Open(text, place string) ([]byte, error) {
	raw, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, err
	}
	return k.aead.Open(nil, nil, raw, []byte(place))
}
