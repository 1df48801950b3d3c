package relay

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"

	"github.com/google/uuid"

	"github.com/berth/berth/internal/base/fault"
)

// A Pair is the credentials of a relay session: its id and its token.
type Pair struct {
	SessionID string `json:"sessionId"`
	Token     string `json:"token"`
}

// NewPair returns a pair that nobody can guess.
func NewPair() Pair { return Pair{uuid.NewString(), rand.Text() + rand.Text()} }

// ErrWrongToken means that a caller's token does not match the existing session with that id.
var ErrWrongToken = fault.BadRequest("relay_token is not the token of that relay session.")

// Hash returns the form in which the pair is stored.
func (p Pair) Hash() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q", p.SessionID, p.Token)))
}

// Matches reports whether got equals p. It compares the token in constant time.
func (p Pair) Matches(got Pair) bool {
	return subtle.ConstantTimeCompare([]byte(p.Token), []byte(got.Token)) == 1 && p.SessionID == got.SessionID
}
