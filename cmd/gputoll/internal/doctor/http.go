package doctor

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/gputoll/gputoll/internal/transport/outbound"
)

const maxAnswerBytes = 16 << 20

// answer is a whole response. Its body stays out of findings, because a refusal can quote the key.
type answer struct {
	status int
	header http.Header
	body   []byte
}

// newClient follows no redirect, which could carry keys elsewhere or end at a login page that answers 200.
func newClient(timeout time.Duration, secure *tls.Config) *http.Client {
	transport := outbound.Transport(secure)
	transport.DisableKeepAlives = true
	return &http.Client{
		Timeout: timeout, Transport: transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func send(ctx context.Context, client *http.Client, method, address string, header http.Header, body io.Reader) (answer, error) {
	if _, err := outbound.ParseURL(address); err != nil {
		return answer{}, fmt.Errorf("the address %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return answer{}, outbound.Cause(err)
	}
	request.Header = header
	response, err := client.Do(request)
	if err != nil {
		return answer{}, outbound.Cause(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	return answer{response.StatusCode, response.Header, text}, err
}

// fixFor puts the cure for an untrusted certificate before any other.
func fixFor(err error, otherwise string) string {
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return "Set tls.ca_file to the authority that signed its certificate."
	}
	return otherwise
}

// await calls done until it returns true, and reports whether that happened in time.
func await(ctx context.Context, patience, interval time.Duration, done func(context.Context) bool) bool {
	deadline := time.Now().Add(patience)
	for !done(ctx) {
		left := time.Until(deadline)
		if left <= 0 {
			return false
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(min(interval, left)):
		}
	}
	return true
}
