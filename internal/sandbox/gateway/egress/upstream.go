package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"
)

// upstream returns the operator's proxy for a target, or nil if it is reached directly. Tunnels count as "https".
func (n *Network) upstream(scheme string, target pattern) *url.URL {
	if n.Upstream == nil || target.host == HostName {
		return nil
	}
	proxy, _ := n.Upstream(&url.URL{Scheme: scheme, Host: target.authority("")}) // Its only error is for a CGI program.
	return proxy
}

// tunnelThrough asks the operator's proxy for a connection. Its errors do not say where that proxy is.
func (n *Network) tunnelThrough(ctx context.Context, proxy *url.URL, target pattern) (_ net.Conn, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*dialTimeout)
	defer cancel()
	address, _ := targetOf(proxy)
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return nil, errors.New("the operator's proxy cannot be reached")
	}
	if proxy.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: address.host, RootCAs: n.roots()})
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target.String()}, Host: target.String(), Header: make(http.Header)}
	if password, _ := proxy.User.Password(); proxy.User != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password)))
	}
	_ = request.Write(conn) // If this fails, so does the read.
	buffered := bufio.NewReader(conn)
	resp, err := http.ReadResponse(buffered, request) //nolint:bodyclose // The body is the tunnel.
	switch {
	case !stop() || err != nil:
		err = errors.New("the operator's proxy did not answer")
	case resp.StatusCode == http.StatusForbidden || resp.StatusCode == http.StatusProxyAuthRequired:
		err = denial(fmt.Sprintf("The operator's proxy does not allow %s (%d).", target, resp.StatusCode))
	case resp.StatusCode != http.StatusOK:
		err = fmt.Errorf("the operator's proxy answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	default:
		return bufferedConn{conn, buffered}, nil
	}
	_ = conn.Close()
	return nil, err
}

// A bufferedConn is a connection of which some has been read ahead.
type bufferedConn struct {
	net.Conn
	r *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.r.Read(p) }

func (c bufferedConn) CloseWrite() error { return closeWrite(c.Conn) }

// closeWrite tells the other end that no more will be sent, if the connection can.
func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}
