package litellm

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/engine"
)

var privateSuffixes = []string{".svc", ".local", ".internal", ".lan"}

// SubjectOf returns what a request to the deployment would look like to the tariff.
// The proxy does not know an engine's service name, so the first label of its host stands in for it.
func SubjectOf(d Deployment) pricing.Subject {
	subject := pricing.Subject{Model: d.Model, PublicModel: d.Name, Provider: d.Provider, Endpoint: string(engine.ParseAddress(d.APIBase))}
	if prefix, rest, found := strings.Cut(d.Model, "/"); found && prefix == cmp.Or(d.Provider, prefix) {
		subject.Provider, subject.Model = prefix, rest
	}
	var host string
	if base, err := url.Parse(d.APIBase); err == nil {
		host = base.Hostname()
	}
	compatible := host != "" && engine.IsProtocol(subject.Provider) && !engine.IsVendor(subject.Provider, engine.Address(subject.Endpoint))
	subject.Served = engine.IsProvider(subject.Provider) || (compatible && isPrivate(host))
	if _, err := netip.ParseAddr(host); err != nil && subject.Served {
		subject.Service, _, _ = strings.Cut(host, ".")
	}
	// LiteLLM knows a provider's prices even where it lists none, as for anthropic/*.
	subject.GatewayPriced = d.Prices.any() || (!subject.Served && !compatible)
	return subject
}

// isOwn reports whether a deployment in a pool is surely not a vendor's. A pool can name one: as reserved capacity, or by a wide pattern.
func isOwn(tariff *pricing.Tariff, subject pricing.Subject, at time.Time) bool {
	subject.GatewayPriced = true // so that a pool which names nothing does not take a public address
	return !engine.IsVendor(subject.Provider, engine.Address(subject.Endpoint)) &&
		(subject.Served || (subject.Endpoint != "" && tariff.PoolFor(subject, at) != nil))
}

func isPrivate(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.IsPrivate() || address.IsLoopback()
	}
	return !strings.Contains(host, ".") || slices.ContainsFunc(privateSuffixes, func(suffix string) bool { return strings.HasSuffix(host, suffix) })
}

func (p Prices) any() bool {
	return (p.Input != nil && p.Input.IsPositive()) || (p.Output != nil && p.Output.IsPositive())
}
