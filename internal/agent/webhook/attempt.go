package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/storage/db"
)

// replyTimeout is how long a receiver has for its reply's status line and headers.
const replyTimeout = 15 * time.Second

// An attempt is one try at a delivery.
type attempt struct {
	webhook  db.Webhook
	delivery db.Delivery
}

// An outcome is how an attempt went.
type outcome struct {
	status     int    // of the reply; zero if none came
	failure    string // for the tenant to read; empty after a success
	timedOut   bool
	retryAfter time.Duration // as the receiver asks
}

// try claims an attempt, makes it and records it. If ctx ends or the database fails, the delivery stays due.
func (s *Sender) try(ctx context.Context, a attempt, render Render) {
	claimed, err := s.cfg.DB.ClaimDelivery(ctx, a.delivery, s.cfg.Node)
	if err != nil {
		pauseAfter(ctx, err)
	}
	if !claimed {
		return
	}
	began := db.Now()
	o := s.send(ctx, a, render)
	if o.status == 0 && ctx.Err() != nil {
		return
	}
	d := afterAttempt(a.delivery, began, db.Now(), o)
	s.cfg.Metrics.WebhookAttempt(string(d.Status), time.Since(began))
	// Insist, since an attempt that is not on record is made again.
	for err := s.record(ctx, d, o); err != nil && pauseAfter(ctx, err); {
		err = s.record(ctx, d, o)
	}
}

func (s *Sender) record(ctx context.Context, d db.Delivery, o outcome) error {
	ctx = context.WithoutCancel(ctx)
	if d.Status == db.GivenUp && o.timedOut { // Such a receiver can fall behind without end, so those that wait for a slot must expire too.
		const reason = "It waited for a day behind deliveries that the receiver did not answer."
		if err := s.cfg.DB.GiveUpDeliveries(ctx, d.WebhookID, db.Now().Add(-retryPeriod), reason); err != nil {
			return err
		}
	}
	return s.cfg.DB.RecordAttempt(ctx, d)
}

// pauseAfter logs an error of the database and waits. It reports false if ctx has ended.
func pauseAfter(ctx context.Context, err error) bool {
	if ctx.Err() != nil {
		return false
	}
	slog.Warn("cannot update a webhook's delivery", "error", err)
	select {
	case <-time.After(errorPause):
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *Sender) send(ctx context.Context, a attempt, render Render) outcome {
	ctx, cancel := context.WithTimeout(tenant.With(ctx, a.webhook.Tenant), replyTimeout)
	defer cancel()
	req, err := s.request(ctx, a, render)
	if f, ok := errors.AsType[*fault.Error](err); ok {
		return outcome{failure: f.Message}
	}
	if err != nil {
		slog.Warn("cannot make a webhook's request", "delivery", a.delivery.ID, "error", err)
		return outcome{failure: "The server failed. Its log has the cause, under this delivery's id."}
	}
	status, header, err := s.cfg.Network.SendToApp(req)
	switch {
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return outcome{failure: fmt.Sprintf("The receiver did not answer within %v.", replyTimeout), timedOut: true}
	case err != nil:
		return outcome{failure: fmt.Sprintf("The request failed: %.300s", err)}
	case status/100 == 2:
		return outcome{status: status}
	case status/100 == 3:
		return outcome{status: status, failure: fmt.Sprintf("The receiver answered %d. Redirects are not followed: give the exact URL.", status)}
	}
	return outcome{status: status, failure: fmt.Sprintf("The receiver answered %d.", status), retryAfter: retryAfter(header)}
}

// request returns the signed request of an attempt that begins now.
func (s *Sender) request(ctx context.Context, a attempt, render Render) (*http.Request, error) {
	to, err := s.vault.open(a.webhook)
	if err != nil {
		return nil, err
	}
	var subject Subject
	if a.delivery.Type != db.Ping {
		if subject.Event, subject.Metadata, err = s.cfg.DB.EventOf(ctx, a.delivery); err != nil {
			return nil, err
		}
	}
	body, err := render(a.webhook, a.delivery, subject)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, to.Key)
	fmt.Fprintf(mac, "%s.%s.", a.delivery.ID, timestamp)
	mac.Write(body)
	req.Header = http.Header{
		"Content-Type": {"application/json"}, "User-Agent": {"berth"},
		"Webhook-Id": {a.delivery.ID}, "Webhook-Timestamp": {timestamp}, "Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}
	return req, nil
}
