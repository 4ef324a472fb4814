package outbound

import (
	"net/http"
	"strconv"
	"time"
)

// RetryAfter reads that header, as seconds or as a date. It is 0 for anything else.
func RetryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil {
		return max(at.Sub(now), 0)
	}
	return 0
}
