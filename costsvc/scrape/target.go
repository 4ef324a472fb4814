// Package scrape finds Prometheus endpoints and reads them.
package scrape

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/internal/transport/outbound"
)

// Target is a fixed URL or, as dns+http://name:port/metrics, every address behind a name.
type Target struct {
	url url.URL
	dns bool
}

// ParseTarget does not quote the text in its error, since it may hold a password.
func ParseTarget(text string) (Target, error) {
	address, dns := strings.CutPrefix(text, "dns+")
	u, err := outbound.ParseURL(address)
	if err != nil {
		return Target{}, fmt.Errorf("%w; write http://vllm:8000/metrics, or dns+http://vllm:8000/metrics for every address behind the name", err)
	}
	if u.Path == "" {
		u.Path = "/metrics"
	}
	return Target{*u, dns}, nil
}

// String leaves out credentials and the query.
func (t Target) String() string {
	if t.dns {
		return "dns+" + Endpoint{url: t.url}.String()
	}
	return Endpoint{url: t.url}.String()
}

// Endpoint is one server to read.
type Endpoint struct {
	url url.URL
	ip  netip.Addr
}

// Discovered reports whether the endpoint was listed by DNS, which says that it exists even when it does not answer.
func (e Endpoint) Discovered() bool { return e.ip.IsValid() }

// String leaves out credentials and the query.
func (e Endpoint) String() string {
	shown := url.URL{Scheme: e.url.Scheme, Host: e.url.Host, Path: e.url.Path}
	if e.Discovered() {
		shown.Host = strings.TrimSuffix(net.JoinHostPort(e.ip.String(), e.url.Port()), ":")
	}
	return shown.String()
}

// Resolver is the part of net.Resolver that discovery needs.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Expand returns the target's endpoints in order. A dns+ name that does not
// exist or has no address gives none and no error: that is a service scaled to zero.
func (c *Client) Expand(ctx context.Context, target Target) ([]Endpoint, error) {
	if !target.dns {
		return []Endpoint{{url: target.url}}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	found, err := c.options.Resolver.LookupNetIP(ctx, "ip", target.url.Hostname())
	if err != nil && !IsNoSuchHost(err) {
		return nil, fmt.Errorf("cannot list the addresses: %w", err)
	}
	var v4, v6 []netip.Addr
	for _, ip := range found {
		if ip = ip.Unmap(); ip.Is4() {
			v4 = append(v4, ip)
		} else {
			v6 = append(v6, ip)
		}
	}
	ips := v4 // a server with an address of each family must not count twice
	if len(ips) == 0 {
		ips = v6
	}
	slices.SortFunc(ips, netip.Addr.Compare)
	var endpoints []Endpoint
	for _, ip := range slices.Compact(ips) {
		endpoints = append(endpoints, Endpoint{target.url, ip})
	}
	return endpoints, nil
}

// IsNoSuchHost reports whether DNS answered that a name has no address.
func IsNoSuchHost(err error) bool {
	failure, isDNS := errors.AsType[*net.DNSError](err)
	return isDNS && failure.IsNotFound
}
