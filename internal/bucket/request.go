package bucket

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"time"
)

const (
	// answerTimeout is how long an attempt may take, beyond the time for its bytes at slowestRate.
	answerTimeout = 5 * time.Second
	slowestRate   = 512 << 10 // bytes a second
	// retryFor is how long after its first failure a request is still tried again.
	retryFor    = 2 * time.Second
	pingTimeout = 2 * time.Second
)

var errSilent = errors.New("it did not answer in time")

type request struct {
	method   string
	key      string     // of an object; or else
	query    url.Values // to the bucket
	body     []byte
	ifAbsent bool
}

// do makes a request, which must be safe to repeat.
func (b *Bucket) do(ctx context.Context, r request) ([]byte, error) {
	var giveUp time.Time
	for delay := 50 * time.Millisecond; ; delay *= 2 {
		body, err := b.attempt(ctx, r)
		refused, _ := errors.AsType[*refusal](err)
		switch {
		case err == nil:
			return body, b.note(nil)
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case refused != nil && refused.Code == "NoSuchKey":
			return nil, ErrNotFound
		case refused != nil && r.ifAbsent && refused.status == http.StatusPreconditionFailed:
			return nil, err
		case refused != nil && !refused.passing():
			return nil, b.note(err)
		case giveUp.IsZero():
			giveUp = time.Now().Add(retryFor)
		case time.Now().Add(delay).After(giveUp):
			return nil, b.note(err)
		}
		select {
		case <-time.After(delay/2 + rand.N(delay/2)):
		case <-ctx.Done():
		}
	}
}

func (b *Bucket) attempt(ctx context.Context, r request) ([]byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(timeFor(int64(len(r.body))), func() { cancel(errSilent) })
	defer timer.Stop()
	req, err := b.sign(ctx, r)
	if err != nil {
		return nil, err
	}
	resp, err := b.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	timer.Reset(timeFor(resp.ContentLength))
	body := bytes.NewBuffer(make([]byte, 0, min(max(0, resp.ContentLength), 32<<20)+bytes.MinRead))
	if _, err := io.Copy(body, resp.Body); err != nil {
		return nil, err
	}
	if refused := refusalIn(resp, body.Bytes(), r.method == http.MethodGet && r.key != ""); refused != nil {
		if refused.expired() {
			b.keys.Invalidate()
		}
		return nil, refused
	}
	return body.Bytes(), nil
}

func timeFor(size int64) time.Duration {
	return answerTimeout + time.Duration(size/slowestRate)*time.Second
}

func (b *Bucket) sign(ctx context.Context, r request) (*http.Request, error) {
	u := b.root
	if u.RawQuery = r.query.Encode(); r.key != "" {
		u.Path += "/" + b.prefix + r.key
	}
	req, err := http.NewRequestWithContext(ctx, r.method, u.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	sum := fmt.Sprintf("%x", sha256.Sum256(r.body)) // by which the bucket refuses what was damaged on the way
	req.Header.Set("X-Amz-Content-Sha256", sum)
	if r.method == http.MethodPut { // A bucket with Object Lock refuses an upload without it.
		digest := md5.Sum(r.body)
		req.Header.Set("Content-MD5", base64.StdEncoding.EncodeToString(digest[:]))
	}
	if r.ifAbsent {
		req.Header.Set("If-None-Match", "*")
	}
	keys, err := b.keys.Retrieve(ctx)
	if err != nil {
		return nil, err
	}
	return req, b.signer.SignHTTP(ctx, keys, req, sum, "s3", b.region, time.Now())
}
