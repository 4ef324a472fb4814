package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gputoll/gputoll/internal/transport/outbound"
)

const (
	postTimeout   = 10 * time.Second
	maxRetryAfter = time.Hour
)

// Kind is a receiver's key under alerts.
type Kind string

// The kinds.
const (
	Alertmanager Kind = "alertmanagers"
	Slack        Kind = "slack"
	Webhook      Kind = "webhooks"
)

// Receiver is somewhere that alerts go.
type Receiver struct {
	Kind Kind
	// Name is safe to show.
	Name string
	url  string
}

// Receivers returns one for each address, and none for a repeat.
func Receivers(kind Kind, addresses ...string) (all []Receiver) {
	for i, address := range addresses {
		r := Receiver{kind, fmt.Sprintf("%s[%d]", kind, i), address}
		if kind == Alertmanager {
			const route = "/api/v2/alerts"
			r.Name, r.url = outbound.Shown(address), strings.TrimSuffix(strings.TrimRight(address, "/"), route)+route
		}
		if !slices.ContainsFunc(all, func(other Receiver) bool { return other.url == r.url }) {
			all = append(all, r)
		}
	}
	return all
}

// ID stays the same when the list is reordered, and does not give the address away.
func (r Receiver) ID() string { return fmt.Sprintf("%s %.12x", r.Kind, sha256.Sum256([]byte(r.url))) }

// Post sends a message once. After a refusal, wait is what the receiver asked for in Retry-After.
func (r Receiver) Post(ctx context.Context, client *http.Client, message Message) (wait time.Duration, err error) {
	var body []byte
	switch r.Kind {
	case Alertmanager:
		body, err = json.Marshal(message.forAlertmanager())
	case Slack:
		body, err = json.Marshal(message.forSlack())
	case Webhook:
		body, err = json.Marshal(message.forWebhook())
	}
	if err == nil {
		wait, err = r.post(ctx, *client, body)
	}
	if err != nil && r.Kind != Alertmanager {
		err = errors.New(outbound.Redact(err.Error(), r.secrets()...))
	}
	return wait, err
}

// errorCode is how Slack says why, as in channel_is_archived. Other answers may quote the request.
var errorCode = regexp.MustCompile(`^[a-z_]{1,60}$`)

func (r Receiver) post(ctx context.Context, client http.Client, body []byte) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(body))
	if err != nil {
		return 0, outbound.Cause(err)
	}
	request.Header.Set("Content-Type", "application/json")
	if r.Kind != Alertmanager {
		// The next host would get the secret as Referer.
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, outbound.Cause(err)
	}
	defer response.Body.Close()
	said, _ := io.ReadAll(io.LimitReader(response.Body, 1024)) // the status decides
	switch class := response.StatusCode / 100; {
	case class == 3 || (response.Request != nil && response.Request.Method != http.MethodPost):
		return 0, errors.New("it redirected, which drops the alerts: check the address, or use the one that it redirects to")
	case class == 2:
		return 0, nil
	}
	answer := fmt.Sprint(response.StatusCode, " ", http.StatusText(response.StatusCode))
	if errorCode.Match(said) {
		answer += ": " + string(said)
	}
	return min(outbound.RetryAfter(response.Header.Get("Retry-After"), time.Now()), maxRetryAfter), errors.New("it answered " + answer)
}

// secrets are the parts of the address that an error could quote, longest first. Some services put the key in the host's name.
func (r Receiver) secrets() []string {
	parts := strings.FieldsFunc(r.url, func(c rune) bool { return strings.ContainsRune("/?&=:@#", c) })
	for _, part := range parts {
		if decoded, err := url.QueryUnescape(part); err == nil {
			parts = append(parts, decoded)
		}
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return len(part) <= len("https") })
	slices.SortFunc(parts, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return parts
}
