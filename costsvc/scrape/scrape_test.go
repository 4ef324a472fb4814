package scrape_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/scrape"
	"github.com/gputoll/gputoll/internal/testutil/tlstest"
)

type resolver struct {
	ips []string
	err error
}

func (r resolver) LookupNetIP(context.Context, string, string) (ips []netip.Addr, err error) {
	for _, ip := range r.ips {
		ips = append(ips, netip.MustParseAddr(ip))
	}
	return ips, r.err
}

func target(t *testing.T, text string) scrape.Target {
	t.Helper()
	parsed, err := scrape.ParseTarget(text)
	require.NoError(t, err)
	return parsed
}

func TestExpand(t *testing.T) {
	for _, c := range []struct {
		resolver
		want string
	}{
		{resolver{ips: []string{"192.0.2.2", "2001:db8::1", "::ffff:192.0.2.1", "192.0.2.2"}}, "[http://192.0.2.1:8000/metrics http://192.0.2.2:8000/metrics] false"},
		{resolver{ips: []string{"2001:db8::1"}}, "[http://[2001:db8::1]:8000/metrics] false"},
		{resolver{}, "[] false"},
		{resolver{err: &net.DNSError{IsNotFound: true}}, "[] false"},
		{resolver{err: &net.DNSError{IsTimeout: true}}, "[] true"},
	} {
		endpoints, err := scrape.NewClient(scrape.Options{Resolver: c.resolver}).Expand(t.Context(), target(t, "dns+http://me:secret@vllm.test:8000?key=secret"))
		assert.Equal(t, c.want, fmt.Sprint(endpoints, err != nil))
	}
}

func TestBadTargetsAreNotQuoted(t *testing.T) {
	for _, text := range []string{"", "vllm:8000", "dns+ftp://me:secret@vllm", "http://me:secret@vllm:port", "http://:8000"} {
		_, err := scrape.ParseTarget(text)
		require.Error(t, err, text)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestScrapeKeepsTheNameAndSendsTheToken(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/metrics" {
			http.Redirect(w, r, "/metrics/", http.StatusTemporaryRedirect)
			return
		}
		assert.Equal(t, "Bearer token", r.Header.Get("Authorization"))
		assert.True(t, strings.HasPrefix(r.Host, "vllm.test:"), r.Host)
		fmt.Fprint(w, "up 1\n")
	}))
	defer server.Close()
	named := target(t, "dns+"+strings.Replace(server.URL, "127.0.0.1", "vllm.test", 1))
	results := scrape.NewClient(scrape.Options{Token: "token", Resolver: resolver{ips: []string{"127.0.0.1"}}}).Scrape(t.Context(), []scrape.Target{named, named})
	require.Len(t, results, 1)
	require.NoError(t, results[0].Err)
	assert.Equal(t, server.URL+"/metrics", results[0].Address)
	assert.Len(t, results[0].Metrics["up"], 1)
}

func TestADiscoveredServerIsVerifiedByItsName(t *testing.T) {
	ca := tlstest.NewCA(t)
	client := scrape.NewClient(scrape.Options{TLS: ca.ClientConfig(), Resolver: resolver{ips: []string{"127.0.0.1"}}})
	scrapeOneNamed := func(name string) error {
		address := tlstest.Serve(t, ca.Issue(t, name).ServerConfig(nil), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		return client.Scrape(t.Context(), []scrape.Target{target(t, "dns+"+strings.Replace(address, "127.0.0.1", "vllm.test", 1))})[0].Err
	}
	require.NoError(t, scrapeOneNamed("vllm.test"))
	require.ErrorContains(t, scrapeOneNamed("127.0.0.1"), "wanted to match vllm.test")
}

func TestFailuresSayWhyAndHoldNoSecret(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/large":
			fmt.Fprint(w, strings.Repeat("# comment\n", 11))
		case "/page":
			fmt.Fprint(w, "<p>secret</p>\n")
		case "/moved":
			http.Redirect(w, r, "/large", http.StatusFound)
		case "/stuck":
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	for path, want := range map[string]string{"/large": "limit of 100 bytes", "/page": "text format", "/moved": "302", "/stuck": "deadline"} {
		options := scrape.Options{MaxBytes: 100}
		if path == "/stuck" {
			options.Timeout = 20 * time.Millisecond
		}
		address := strings.Replace(server.URL, "//", "//secret:secret@", 1) + path + "?key=secret"
		result := scrape.NewClient(options).Scrape(t.Context(), []scrape.Target{target(t, address)})[0]
		require.ErrorContains(t, result.Err, want)
		assert.NotContains(t, result.Address+result.Err.Error(), "secret")
	}
}

func TestSumTellsAbsentFromZero(t *testing.T) {
	metrics, err := scrape.Parse(strings.NewReader("new{a=\"1\"} 2\nnew{a=\"2\"} 3\nold 5\nzero 0\nbad NaN\nvllm_relayed 7\n"))
	require.NoError(t, err)
	for names, want := range map[string]string{"new old": "5 true", "gone old": "5 true", "zero": "0 true", "gone": "0 false", "bad": "0 false", "vllm:relayed": "7 true"} {
		assert.Equal(t, want, fmt.Sprint(metrics.Sum(strings.Fields(names)...)), names)
	}
}
