package webhook_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/agent/webhook"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/metrics"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox/gateway/egress"
	"github.com/berth/berth/internal/storage/db"
	tb "github.com/berth/berth/internal/testbed"
)

// A rig is a tenant's webhooks and their sender, on a network that has no sockets.
type rig struct {
	*webhook.Service
	t      *testing.T
	ctx    context.Context
	cfg    webhook.SenderConfig
	sender *webhook.Sender

	mu        sync.Mutex
	address   string               // of every name
	receivers map[string]*receiver // by host
}

// A receiver gives its replies in turn, and then repeats the last. To "" it gives none.
type receiver struct {
	webhook.Webhook
	verifier *standardwebhooks.Webhook
	replies  []string
	ids      []string
	times    []time.Time
}

func inRig(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, ctx: tenant.With(t.Context(), "a"), address: "203.0.113.1", receivers: make(map[string]*receiver)}
		database := tb.Must(db.Open(r.ctx, t.TempDir()+"/db"))(t)
		defer database.Close()
		tb.Check(t, database.CreateKey(r.ctx, db.Key{ID: "key", Tenant: "a"}, "hash", db.AuditEntry{Tenant: "a"}))
		network := egress.New(egress.Config{Resolve: r.resolve, Dial: r.dial})
		r.Service = webhook.New(webhook.Config{DB: database, Network: network, Accounts: account.New(account.Config{DB: database}), Secret: "made up"})
		r.cfg = webhook.SenderConfig{DB: database, Network: network, Metrics: metrics.New(), Secret: "made up"}
		r.start()
		defer func() { r.sender.Close() }()
		test(t, r)
	})
}

func (r *rig) start() {
	r.sender = webhook.NewSender(r.cfg)
	r.sender.Start(func(db.Webhook, db.Delivery, webhook.Subject) ([]byte, error) { return []byte(`{"é":1}`), nil })
}

func (r *rig) resolve(context.Context, string) ([]netip.Addr, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return []netip.Addr{netip.MustParseAddr(r.address)}, nil
}

func (r *rig) dial(context.Context, netip.AddrPort) (net.Conn, error) {
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		req, err := http.ReadRequest(bufio.NewReader(far))
		if err != nil {
			return
		}
		if reply := r.receive(req); reply != "" {
			fmt.Fprintf(far, "HTTP/1.1 %s\r\n\r\n", reply)
		}
		_, _ = io.Copy(io.Discard, far) // The body has no end.
	}()
	return near, nil
}

func (r *rig) receive(req *http.Request) (reply string) {
	body, _ := io.ReadAll(req.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	to := r.receivers[req.Host]
	tb.Equal(r.t, "the error of its signature", to.verifier.Verify(body, req.Header), nil)
	to.ids, to.times = append(to.ids, req.Header.Get("Webhook-Id")), append(to.times, time.Now())
	return to.replies[min(len(to.ids), len(to.replies))-1]
}

func (r *rig) add(host string, replies ...string) *receiver {
	w, secret, err := r.Create(r.ctx, webhook.Options{URL: "http://" + host})
	tb.Check(r.t, err)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.receivers[host] = &receiver{Webhook: w, verifier: tb.Must(standardwebhooks.NewWebhook(secret))(r.t), replies: replies}
	return r.receivers[host]
}

// ping queues a delivery, and returns a function that reads it as it is once the sender rests.
func (r *rig) ping(to *receiver) func() db.Delivery {
	d := tb.Must(r.Ping(r.ctx, to.Webhook))(r.t)
	return func() db.Delivery {
		synctest.Wait()
		return tb.Must(r.Delivery(r.ctx, to.Webhook, d.ID))(r.t)
	}
}

func TestADeliveryIsRetriedForADay(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		to := r.add("down.test", "500 No")
		delivery := r.ping(to)
		time.Sleep(time.Hour)
		r.sender.Close()
		r.start()
		time.Sleep(25 * time.Hour)

		d := delivery()
		tb.Equal(t, "its end", []any{d.Status, d.Attempts, d.ResponseStatus}, []any{db.GivenUp, len(to.ids), 500})
		tb.Equal(t, "attempts under its id", strings.Count(strings.Join(to.ids, " "), d.ID), d.Attempts)
		first, last := to.times[1].Sub(to.times[0]), to.times[d.Attempts-1].Sub(to.times[0])
		if first > 10*time.Second || last < 24*time.Hour || d.Attempts > 50 {
			t.Errorf("%d attempts: the second after %v, and the last after %v", d.Attempts, first, last)
		}
	})
}

func TestReplies(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		const later = "503 Later\r\nRetry-After: 600"
		busy, moved := r.add("busy.test", later, later, "200 OK"), r.add("moved.test", "307 Moved\r\nLocation: http://busy.test/")
		toBusy, toMoved := r.ping(busy), r.ping(moved)
		time.Sleep(time.Hour)
		d := toBusy()
		tb.Equal(t, "its end", []any{d.Status, d.Error, len(busy.ids)}, []any{db.Delivered, "", 3})
		tb.Equal(t, "its pauses", []time.Duration{busy.times[1].Sub(busy.times[0]), busy.times[2].Sub(busy.times[1])}, []time.Duration{8 * time.Second, 10 * time.Minute})
		tb.Contains(t, "a redirect", toMoved().Error, "307", "not followed")
	})
}

func TestASilentReceiverHoldsUpNothing(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		silent, quick := r.add("silent.test", ""), r.add("quick.test", "204 No Content")
		first, last := r.ping(silent), r.ping(silent)
		for range 98 {
			time.Sleep(time.Millisecond)
			last = r.ping(silent)
		}
		_, err := r.Ping(r.ctx, silent.Webhook)
		tb.Equal(t, "one ping too many", fault.Code(err), "rate_limit")
		tb.Equal(t, "another webhook's", r.ping(quick)().Status, db.Delivered)
		tb.Equal(t, "requests at once", len(silent.ids), 8)

		began := time.Now()
		r.sender.Close()
		tb.Equal(t, "the time to close", time.Since(began), time.Second)
		tb.Equal(t, "an attempt that was cut", []any{first().Status, first().Attempts}, []any{db.Pending, 0})

		time.Sleep(25 * time.Hour)
		r.start()
		time.Sleep(16 * time.Second)
		tb.Contains(t, "the first", fmt.Sprint(first().Status, first().Error), "failed", "within 15s")
		tb.Contains(t, "the last", fmt.Sprint(last().Status, last().Error), "failed", "waited for a day")
	})
}

func TestWhatIsDueIsSentOnClosing(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		to := r.add("quick.test", "200 OK")
		for range 20 {
			r.ping(to)
		}
		r.sender.Close()
		tb.Equal(t, "requests", len(to.ids), 20)
		r.start()
	})
}

func TestAnAddressIsCheckedAtEachAttempt(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		to := r.add("changing.test", "200 OK")
		r.address = "10.0.0.1"
		tb.Contains(t, "the error", r.ping(to)().Error, "private")
		tb.Equal(t, "requests", len(to.ids), 0)
		_, _, err := r.Create(r.ctx, webhook.Options{URL: "http://changing.test"})
		tb.Equal(t, "a new webhook", fault.Code(err), "network_not_allowed")
	})
}

func TestUnderAnotherSecret(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		to := r.add("quick.test", "200 OK")
		r.sender.Close()
		r.cfg.Secret = "another"
		r.start()
		tb.Contains(t, "the error", r.ping(to)().Error, "BERTH_SECRET")
		tb.Equal(t, "the check", fault.Code(webhook.CheckSecret(r.ctx, r.cfg.DB, "another")), "secrets_unreadable")
	})
}
