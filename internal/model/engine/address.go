package engine

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/internal/model/glob"
)

// Address is where the gateway sent a call: host[:port][/path]. It has no credentials, and its path ends before the API's routes.
type Address string

// maxSegments bounds a path, which some vendors fill with ids.
const maxSegments = 2

var (
	defaultPorts = map[string]string{"http": "80", "https": "443"}
	apiRoute     = regexp.MustCompile(`^(v\d.*|metrics|chat|completions|embeddings|responses|messages|audio|rerank|)$`)
)

// ParseAddress reads a URL, with or without its scheme. It returns "" for what has no host.
func ParseAddress(text string) Address {
	if text = strings.TrimSpace(text); text == "" {
		return ""
	}
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" {
		return ""
	}
	host := strings.ToLower(strings.TrimSuffix(parsed.Host, ":"))
	if port := cmp.Or(parsed.Port(), defaultPorts[strings.TrimPrefix(parsed.Scheme, "dns+")]); port != "" {
		host = net.JoinHostPort(strings.ToLower(strings.TrimSuffix(parsed.Hostname(), ".")), port)
	}
	segments := strings.Split(strings.TrimPrefix(parsed.Path, "/"), "/")
	if i := slices.IndexFunc(segments, apiRoute.MatchString); i >= 0 {
		segments = segments[:i]
	}
	return Address(strings.Join(append([]string{host}, segments[:min(len(segments), maxSegments)]...), "/"))
}

func (a Address) split() (host, port, path string) {
	authority, path, _ := strings.Cut(string(a), "/")
	parts := url.URL{Host: authority}
	return parts.Hostname(), parts.Port(), path
}

// Host has no port.
func (a Address) Host() string {
	host, _, _ := a.split()
	return host
}

// Fit is how closely a pattern names the address, or 0 if it does not. The pattern's host can have wildcards, and it may leave out the port and the path.
func (a Address) Fit(pattern Address) (closeness int) {
	host, port, path := a.split()
	wantHost, wantPort, wantPath := pattern.split()
	// In Kubernetes one service answers to name, name.namespace and name.namespace.svc.cluster.local.
	sameHost := glob.Match(wantHost, host) || strings.HasPrefix(host, wantHost+".svc") || strings.HasPrefix(wantHost, host+".svc")
	if a == "" || !sameHost || (wantPort != "" && port != wantPort) || (wantPath != "" && !strings.HasPrefix(path+"/", wantPath+"/")) {
		return 0
	}
	return 1 + len(pattern) - strings.Count(string(pattern), "*")
}
