package webhook

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/berth/berth/internal/storage/db"
)

// The pause before a retry doubles from firstPause to maxPause. A delivery is given up when it fails at the age of retryPeriod.
const (
	firstPause    = 2 * time.Second
	maxFirstPause = 8 * time.Second // whatever the receiver asks, so that the first retry comes within ten seconds
	maxPause      = time.Hour
	retryPeriod   = 24 * time.Hour
)

// afterAttempt returns a delivery as an attempt leaves it.
func afterAttempt(d db.Delivery, began, ended time.Time, o outcome) db.Delivery {
	d.Attempts++
	d.AttemptedAt, d.ResponseStatus, d.Error, d.Due = began, o.status, o.failure, time.Time{}
	switch {
	case o.failure == "":
		d.Status = db.Delivered
	case began.Sub(d.CreatedAt) >= retryPeriod:
		d.Status = db.GivenUp
	default:
		d.Due = ended.Add(pause(d.Attempts, o.retryAfter))
	}
	return d
}

// pause returns the wait after a number of failures, given what the receiver has asked for.
func pause(failures int, asked time.Duration) time.Duration {
	if failures == 1 {
		asked = min(asked, maxFirstPause)
	}
	own := min(firstPause<<min(failures-1, 20), maxPause)
	own -= rand.N(own / 5) // What failed together should not come back together.
	return min(max(own, asked), maxPause)
}

// retryAfter reads a reply's Retry-After, which is a number of seconds or a date. Anything else is zero.
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return time.Until(at)
	}
	return 0
}
