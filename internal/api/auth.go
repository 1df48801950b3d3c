package api

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/chat"
	"github.com/berth/berth/internal/fault"
)

const chatTokenPrefix = "bct."

// ErrNotForTokens is the error of what a chat token may not do.
var ErrNotForTokens = fault.Forbidden.New("token_not_allowed", "A chat token can only send, follow, answer, cancel and download, in its own chat.")

// A Caller is who makes a request.
type Caller struct {
	// ChatKey is set for a chat token, which opens that chat alone, until Expires.
	ChatKey string
	Expires time.Time
}

type callerKey struct{}

// CallerOf returns the caller of a request that has been let through.
func CallerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

// Authenticated lets a request through to next only if it has the key.
func (b Backend) Authenticated(next Handler) Handler {
	return b.KeyOrChatToken(func(w http.ResponseWriter, r *http.Request) error {
		if CallerOf(r.Context()).ChatKey != "" {
			return ErrNotForTokens
		}
		return next(w, r)
	})
}

// KeyOrChatToken also lets a chat token through. next must find its chat with [Backend.Chat].
func (b Backend) KeyOrChatToken(next Handler) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		key := r.Header.Get("Authorization")
		if scheme, rest, _ := strings.Cut(key, " "); strings.EqualFold(scheme, "Bearer") { // Giselle's clients may leave it out.
			key = strings.TrimSpace(rest)
		}
		caller, err := b.identify(key)
		if err != nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			return err
		}
		return next(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller)))
	}
}

func (b Backend) identify(key string) (Caller, error) {
	// Hashes have one length, so the time shows nothing of the key's either.
	if got, want := sha256.Sum256([]byte(key)), sha256.Sum256([]byte(b.Token)); key != "" && subtle.ConstantTimeCompare(got[:], want[:]) == 1 {
		return Caller{}, nil
	}
	if parts := strings.Split(key, "."); len(parts) == 4 {
		ms, _ := strconv.ParseInt(parts[2], 10, 64)
		switch caller := (Caller{parts[1], time.UnixMilli(ms)}); {
		case !hmac.Equal([]byte(key), []byte(b.ChatToken(caller))):
		case time.Now().Before(caller.Expires):
			return caller, nil
		default:
			return Caller{}, fault.Unauthorized.New("token_expired", "The chat token has expired. Get a new one from the app's backend.")
		}
	}
	return Caller{}, fault.Unauthorized.New("unauthorized",
		`The key is missing or wrong. Send "Authorization: Bearer KEY", with the server's BERTH_TOKEN or the "token" file of its data directory.`)
}

// ChatToken returns the token of a caller. It is signed, and not stored.
func (b Backend) ChatToken(caller Caller) string {
	claims := fmt.Sprintf("%s%s.%d", chatTokenPrefix, caller.ChatKey, caller.Expires.UnixMilli())
	return claims + "." + b.sign(claims, "")
}

// Chat returns a chat that the caller may use. A token learns nothing of any other.
func (b Backend) Chat(ctx context.Context, id string) (chat.Chat, error) {
	c, err := b.Chats.Get(ctx, id)
	if key := CallerOf(ctx).ChatKey; key != "" && (fault.NotFound.Is(err) || err == nil && c.Key != key) {
		return chat.Chat{}, ErrNotForTokens
	}
	return c, err
}
