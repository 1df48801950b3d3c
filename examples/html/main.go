// Command html serves a static page whose form an agent fills. It holds the
// API key, and gives each visitor a chat and tokens for it.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/berth/berth"
)

//go:embed index.html
var page []byte

const (
	cookieName   = "signup_visitor"
	instructions = "Help the user with the sign-up form in their page. Read it with getFormSnapshot, and fill it with " +
		"executeFormActions. The user submits it. Answer briefly, in plain text."
)

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "address to listen on")
	flag.Parse()
	key := os.Getenv("BERTH_TOKEN")
	if key == "" {
		log.Fatal("Set BERTH_TOKEN to the key of the berth server.")
	}
	url := cmp.Or(os.Getenv("BERTH_URL"), berth.DefaultURL)
	a := app{url, berth.NewClient(url, key)}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(page) })
	mux.HandleFunc("POST /session", a.session)

	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("Open http://%s\n", listener.Addr())
	server := http.Server{Handler: http.NewCrossOriginProtection().Handler(mux), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.Serve(listener))
}

type app struct {
	url    string
	client *berth.Client
}

// session tells the page how to reach its visitor's chat.
func (a app) session(w http.ResponseWriter, r *http.Request) {
	id := chatID(w, r)
	token, err := a.token(r.Context(), id)
	if err != nil {
		log.Print(err)
		http.Error(w, "The assistant is not available. The server's log has the cause.", http.StatusBadGateway)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]any{"baseUrl": a.url, "chatId": id, "token": token.Token, "expiresAt": token.ExpiresAt})
}

// token makes the chat if need be, and a token that opens it alone.
func (a app) token(ctx context.Context, id string) (berth.Token, error) {
	chat, err := a.client.NewChat(ctx, berth.ChatOptions{
		ID:           id,
		Instructions: instructions,
		Tools:        berth.Tools{Browser: &berth.Browser{}, Shell: new(false)},
	})
	if refusal, ok := errors.AsType[*berth.Error](err); ok && refusal.Code == "chat_exists" {
		chat, err = a.client.Chat(ctx, id)
	}
	if err != nil {
		return berth.Token{}, err
	}
	return chat.NewToken(ctx, berth.TokenOptions{})
}

// chatID returns the id of the visitor's chat. It is a hash of a secret in a
// cookie, so knowing a chat's id gives no cookie that opens it.
func chatID(w http.ResponseWriter, r *http.Request) string {
	cookie, err := r.Cookie(cookieName)
	if err != nil || cookie.Value == "" {
		cookie = &http.Cookie{Name: cookieName, Value: rand.Text(), Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode}
		http.SetCookie(w, cookie)
	}
	return fmt.Sprintf("signup_%.16x", sha256.Sum256([]byte(cookie.Value)))
}
