package scrape

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"github.com/gputoll/gputoll/internal/transport/outbound"
)

const maxConcurrent = 32

// Options configure a Client. Zero values take the defaults.
type Options struct {
	// Token is sent as a bearer token.
	Token string
	// Timeout is for each lookup and each fetch. It defaults to 10 s.
	Timeout time.Duration
	// MaxBytes limits an answer after decompression. It defaults to 32 MiB.
	MaxBytes int64
	Resolver Resolver
	// TLS defaults to the system's authorities and no client certificate.
	TLS *tls.Config
	// Dial opens connections.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Client is safe for concurrent use, and holds no connection between scrapes.
type Client struct {
	options Options
	http    *http.Client
}

type ipKey struct{}

// NewClient returns a client that uses no proxy and follows no redirect.
func NewClient(options Options) *Client {
	options.Timeout, options.MaxBytes = cmp.Or(options.Timeout, 10*time.Second), cmp.Or(options.MaxBytes, 32<<20)
	if options.Resolver == nil {
		options.Resolver = net.DefaultResolver
	}
	if options.Dial == nil {
		options.Dial = new(net.Dialer).DialContext
	}
	// The URL keeps its name, for the Host header and the certificate. Only the connection goes to the address.
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		if ip, _ := ctx.Value(ipKey{}).(netip.Addr); ip.IsValid() {
			_, port, _ := net.SplitHostPort(address)
			address = net.JoinHostPort(ip.String(), port)
		}
		return options.Dial(ctx, network, address)
	}
	return &Client{options, &http.Client{
		Transport:     &http.Transport{DialContext: dial, TLSClientConfig: options.TLS, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

type statusError int

func (s statusError) Error() string {
	return fmt.Sprintf("answered %d %s", int(s), http.StatusText(int(s)))
}

// IsUnauthorized reports whether an endpoint wanted a key, or refused the one that it was sent.
func IsUnauthorized(err error) bool {
	return errors.Is(err, statusError(http.StatusUnauthorized)) || errors.Is(err, statusError(http.StatusForbidden))
}

// Fetch reads an endpoint. Its errors hold neither credentials nor any of the answer.
func (c *Client) Fetch(ctx context.Context, endpoint Endpoint) (Metrics, error) {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, ipKey{}, endpoint.ip), c.options.Timeout)
	defer cancel()
	response, err := c.get(ctx, endpoint.url)
	// LiteLLM mounts its metrics at /metrics/ and redirects there.
	if err == nil && response.StatusCode/100 == 3 {
		if next, _ := response.Location(); next != nil && next.Path == endpoint.url.Path+"/" {
			_ = response.Body.Close()
			endpoint.url.Path = next.Path
			response, err = c.get(ctx, endpoint.url)
		}
	}
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, statusError(response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, c.options.MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if int64(len(body)) > c.options.MaxBytes {
		return nil, fmt.Errorf("the answer is larger than the limit of %d bytes", c.options.MaxBytes)
	}
	return Parse(bytes.NewReader(body))
}

func (c *Client) get(ctx context.Context, address url.URL) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, outbound.Cause(err)
	}
	request.Header.Set("Accept", "text/plain;version=0.0.4")
	if c.options.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.options.Token)
	}
	response, err := c.http.Do(request)
	return response, outbound.Cause(err)
}

// Result is what one endpoint answered, or why a target could not be expanded.
type Result struct {
	// Address has no credentials.
	Address string
	// Discovered is set for an address that DNS listed.
	Discovered bool
	Metrics    Metrics
	Err        error
}

// Scrape expands the targets and reads each endpoint once, several at a time.
func (c *Client) Scrape(ctx context.Context, targets []Target) []Result {
	var results []Result
	endpoints, seen := make(map[int]Endpoint), make(map[string]bool)
	for _, target := range targets {
		found, err := c.Expand(ctx, target)
		if err != nil {
			results = append(results, Result{Address: target.String(), Err: err})
		}
		for _, endpoint := range found {
			if address := endpoint.String(); !seen[address] {
				seen[address], endpoints[len(results)] = true, endpoint
				results = append(results, Result{Address: address, Discovered: endpoint.Discovered()})
			}
		}
	}
	var fetching sync.WaitGroup
	slots := make(chan struct{}, maxConcurrent)
	for i, endpoint := range endpoints {
		slots <- struct{}{}
		fetching.Go(func() {
			results[i].Metrics, results[i].Err = c.Fetch(ctx, endpoint)
			<-slots
		})
	}
	fetching.Wait()
	return results
}
