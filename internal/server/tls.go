package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
)

// tlsConfig returns nil for plain HTTP. It reads the files again when they change, so a renewal needs no restart.
func tlsConfig(certFile, keyFile string) (*tls.Config, error) {
	if certFile == "" && keyFile == "" {
		return nil, nil
	}
	if certFile == "" || keyFile == "" {
		return nil, errors.New("tls-cert and tls-key go together")
	}
	c := &certificate{certFile: certFile, keyFile: keyFile}
	if _, err := c.get(nil); err != nil {
		return nil, fmt.Errorf("read the TLS certificate: %w", err)
	}
	return &tls.Config{GetCertificate: c.get}, nil
}

type certificate struct {
	certFile, keyFile string

	mu    sync.Mutex
	stamp string // the files' times and sizes when they were last loaded
	pair  *tls.Certificate
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var stamp string
	for _, name := range []string{c.certFile, c.keyFile} {
		if info, err := os.Stat(name); err == nil {
			stamp += fmt.Sprintln(info.ModTime().UnixNano(), info.Size())
		}
	}
	if c.pair != nil && stamp == c.stamp {
		return c.pair, nil
	}
	c.stamp = stamp
	switch pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile); {
	case err == nil:
		c.pair = &pair
	case c.pair == nil:
		return nil, err
	default: // A renewal writes one file, and then the other.
		slog.Warn("keeping the last TLS certificate", "error", err)
	}
	return c.pair, nil
}
