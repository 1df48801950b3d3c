package relay

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"

	"github.com/google/uuid"

	"github.com/berth/berth/internal/base/fault"
)

// A Pair opens a relay session.
type Pair struct {
	SessionID string `json:"sessionId"`
	Token     string `json:"token"`
}

// NewPair returns a pair that nobody can guess.
func NewPair() Pair { return Pair{uuid.NewString(), rand.Text() + rand.Text()} }

// ErrWrongToken is the error of a caller's pair that is at odds with a session.
var ErrWrongToken = fault.BadRequest("relay_token is not the token of that relay session.")

// Hash stands for the pair, where that is stored.
func (p Pair) Hash() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q", p.SessionID, p.Token)))
}

// Opens reports whether got is p, in a time that shows nothing of the token.
func (p Pair) Opens(got Pair) bool {
	return subtle.ConstantTimeCompare([]byte(p.Token), []byte(got.Token)) == 1 && p.SessionID == got.SessionID
}
