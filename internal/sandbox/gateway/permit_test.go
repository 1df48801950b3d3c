package gateway_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/yamux"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/gateway"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/sandbox/gateway/model"
	tb "github.com/berth/berth/internal/testbed"
)

// A sandbox's connections are yamux streams, on which a write succeeds after its deadline. So the
// reply to a call that a cancel has ended can arrive, and its connection be used again.
func TestCallAfterOneThatEndedWithItsPermit(t *testing.T) {
	near, far := net.Pipe()
	host, guest := tb.Must(yamux.Server(near, nil))(t), tb.Must(yamux.Client(far, nil))(t)
	defer guest.Close()
	link := gateway.New(nil, egress.Config{}).Serve(host, egress.Owner{})
	defer link.Close()
	client := &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return guest.Open() }}}
	defer client.CloseIdleConnections()
	call := func() (string, error) {
		resp, err := client.Post("http://gateway"+sandbox.CallsPath, "application/json", strings.NewReader("{}"))
		if err != nil {
			return "", err
		}
		defer resp.Body.Close()
		reply, err := io.ReadAll(resp.Body)
		return string(reply), err
	}
	for range 200 {
		asked := make(chan struct{})
		permit := link.Permit(model.Grant{}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			close(asked)
			<-r.Context().Done()
			fmt.Fprint(w, "cancelled")
		}))
		var calling sync.WaitGroup
		calling.Go(func() { _, _ = call() })
		<-asked
		permit.Close()
		calling.Wait()

		permit = link.Permit(model.Grant{}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Context().Err()) }))
		reply, err := call()
		permit.Close()
		if reply != "<nil>" || err != nil {
			t.Fatalf("the next turn's call has the context error %q, and the error %v", reply, err)
		}
	}
}
