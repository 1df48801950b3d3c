package gateway_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/berth/berth/internal/sandbox/gateway/egress"
	guestwire "github.com/berth/berth/internal/sandbox/guest/wire"
	tb "github.com/berth/berth/internal/testbed"
)

// lookUp returns the address in the answer to a query, or else the answer's code.
func (w *world) lookUp(t *testing.T, name string, kind dnsmessage.Type) string {
	query := dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name + "."), Type: kind, Class: dnsmessage.ClassINET}}}
	resp, err := http.Post("http://"+w.address+guestwire.DNSPath, "", bytes.NewReader(tb.Must(query.Pack())(t)))
	tb.Check(t, err)
	defer resp.Body.Close()
	var answer dnsmessage.Message
	tb.Check(t, answer.Unpack(tb.Must(io.ReadAll(resp.Body))(t)))
	if len(answer.Answers) == 0 {
		return answer.RCode.String()
	}
	return netip.AddrFrom4(answer.Answers[0].Body.(*dnsmessage.AResource).A).String()
}

func TestARefusedNameIsNotResolved(t *testing.T) {
	for _, c := range []struct{ policy, name string }{
		{"none", "example.com"},
		{"packages", "example.com"},
		{"example.com", "a.example.com"},
		{"public", "evilexample.com"}, // beyond the ceiling
		{"*.internal", egress.HostName},
	} {
		w := newWorld(t, egress.Config{Ceiling: egress.Policy{"example.com", "*.example.com", "*.internal"}})
		w.link.SetAccess(egress.Access{Policy: egress.Policy{c.policy}})
		for _, kind := range []dnsmessage.Type{dnsmessage.TypeAAAA, dnsmessage.TypeTXT, dnsmessage.TypeSRV} {
			tb.Equal(t, "another record", w.lookUp(t, c.name, kind), "RCodeSuccess")
		}
		tb.Equal(t, c.policy, w.lookUp(t, c.name, dnsmessage.TypeA), "RCodeNameError")
		tb.Equal(t, "what went upstream", w.resolved, nil)
		tb.Contains(t, "the notice", fmt.Sprint(w.notices), "does not allow "+c.name+".")
	}
}

func TestAnAliasStandsForItsName(t *testing.T) {
	w := newWorld(t, egress.Config{Listed: []egress.Policy{{egress.HostName + ":81"}}})
	w.link.SetAccess(egress.Access{Policy: egress.Policy{"example.com:22", "*.example.com", "inside.test", egress.HostName}})
	tb.Equal(t, "a name that there is not", w.lookUp(t, "b.example.com", dnsmessage.TypeA), "RCodeNameError")
	for target, want := range map[string]string{
		"EXAMPLE.com:22": "198.51.100.1:22", "example.com:23": "", "a.example.com:23": "198.51.100.2:23", "inside.test:80": "",
		egress.HostName + ":81": "127.0.0.1:81", egress.HostName + ":82": "",
	} {
		name, port, _ := strings.Cut(target, ":")
		reply, dialled := w.ask(t, "CONNECT "+w.lookUp(t, name, dnsmessage.TypeA)+":"+port)
		if tb.Equal(t, target, dialled, want); want == "" {
			tb.Contains(t, "the refusal", reply, " 403 ", target)
		}
	}

	w.link.SetAccess(egress.Access{Policy: egress.Policy{egress.Public}})
	_, dialled := w.ask(t, "CONNECT "+egress.HostName+":81")
	tb.Equal(t, "the host, under public", dialled, "")
}
