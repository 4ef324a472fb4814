package servicenameprocessor

import (
	"context"
	"net/netip"
	"strings"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/engine"
	"github.com/gputoll/gputoll/internal/model/glob"
)

// workloadKeys are ordered from the name that outlives most restarts to the one that outlives fewest.
var workloadKeys = []string{
	"k8s.deployment.name", "k8s.statefulset.name", "k8s.daemonset.name", "k8s.cronjob.name", "k8s.job.name",
	"k8s.replicaset.name", "k8s.pod.name", "host.name",
}

type namer struct {
	config   *Config
	networks []netip.Prefix
}

func newNamer(config *Config) (*namer, error) {
	n := &namer{config: config}
	for _, rule := range config.Rules {
		network, err := rule.Network()
		if err != nil {
			return nil, err
		}
		n.networks = append(n.networks, network)
	}
	return n, nil
}

func (n *namer) nameTraces(ctx context.Context, td ptrace.Traces) (ptrace.Traces, error) {
	for _, rs := range td.ResourceSpans().All() {
		attrs := rs.Resource().Attributes()
		// The SDKs' default is "unknown_service", or that with ":" and the executable's name.
		if name, _, _ := strings.Cut(attr.Str(attrs, attr.ServiceName), ":"); name == "" || name == "unknown_service" {
			attr.PutStr(attrs, attr.ServiceName, n.name(rs, senderOf(ctx)))
		}
	}
	return td, nil
}

// name returns "" for a nameless application, which is better left so than called an engine.
func (n *namer) name(rs ptrace.ResourceSpans, sender netip.Addr) string {
	attrs := rs.Resource().Attributes()
	for i, rule := range n.config.Rules {
		if (rule.Address == "" || n.networks[i].Contains(sender)) && hasAll(attrs, rule.Attributes) {
			return rule.Name
		}
	}
	for _, key := range workloadKeys {
		if name := attr.Str(attrs, key); name != "" {
			return name
		}
	}
	if isEngine(rs) {
		return n.config.Default
	}
	return ""
}

func hasAll(attrs pcommon.Map, patterns map[string]string) bool {
	for key, pattern := range patterns {
		if value, ok := attrs.Get(key); !ok || !glob.Match(pattern, value.AsString()) {
			return false
		}
	}
	return true
}

func isEngine(rs ptrace.ResourceSpans) bool {
	for _, known := range engine.All {
		if _, ok := rs.Resource().Attributes().Get(known.ResourceKey); ok && known.ResourceKey != "" {
			return true
		}
	}
	for _, ss := range rs.ScopeSpans().All() {
		if engine.OfScope(ss.Scope().Name()) != nil {
			return true
		}
		for _, span := range ss.Spans().All() {
			if _, hasID := span.Attributes().Get(attr.EngineRequestID); hasID || attr.RoleOf(span) == attr.RoleEngine {
				return true
			}
		}
	}
	return false
}

func senderOf(ctx context.Context) netip.Addr {
	address := client.FromContext(ctx).Addr
	if address == nil {
		return netip.Addr{}
	}
	// gRPC reports the port too, and HTTP does not.
	if withPort, err := netip.ParseAddrPort(address.String()); err == nil {
		return withPort.Addr().Unmap()
	}
	sender, _ := netip.ParseAddr(address.String())
	return sender.Unmap()
}
