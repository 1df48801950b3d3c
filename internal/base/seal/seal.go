// Package seal encrypts the secrets that the database holds, with AES-256-GCM.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
)

// A Key seals one kind of secret. It is safe for concurrent use.
type Key struct {
	aead cipher.AEAD
	mac  []byte
}

// NewKey derives a key from the server's secret. Stored data depends on purpose, so a purpose must never change.
func NewKey(secret, purpose string) Key {
	// None of these can fail, since the sizes are fixed.
	key, _ := hkdf.Key(sha256.New, []byte(secret), nil, purpose, 32)
	block, _ := aes.NewCipher(key)
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	mac, _ := hkdf.Key(sha256.New, []byte(secret), nil, purpose+" digests", 32)
	return Key{aead, mac}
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

// Digest returns a name for value that is the same each time, and from which nobody without the secret can guess the value.
func (k Key) Digest(value []byte, place string) string {
	h := hmac.New(sha256.New, k.mac)
	h.Write([]byte(place + "\x00"))
	h.Write(value)
	return hex.EncodeToString(h.Sum(nil))
}
