// Package ident makes identifiers.
package ident

import (
	"crypto/rand"
	"strings"
)

// New returns prefix, an underscore and 100 random bits.
func New(prefix string) string {
	return prefix + "_" + strings.ToLower(rand.Text()[:20])
}
