package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
)

const fixVersion = "Set litellm.url, and litellm.key to an admin's key, or run litellm --version on the proxy."

var (
	advisedVersion = version{1, 98}
	// otlpLangfuseVersion is the first whose langfuse callback speaks OTLP.
	otlpLangfuseVersion = version{1, 104}

	versionForm = regexp.MustCompile(`^v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?`)
	// versionRoutes are today's, which needs an admin's key, and the older one.
	versionRoutes = []string{"/health/readiness/details", "/health/readiness"}
)

type version []int

func parseVersion(text string) (v version) {
	if parts := versionForm.FindStringSubmatch(text); parts != nil {
		for _, part := range parts[1:] {
			if n, err := strconv.Atoi(part); err == nil {
				v = append(v, n)
			}
		}
	}
	return v
}

func (v version) below(other version) bool { return slices.Compare(v, other) < 0 }

func (v version) String() string {
	text := strconv.Itoa(v[0])
	for _, n := range v[1:] {
		text += "." + strconv.Itoa(n)
	}
	return text
}

func (d *Doctor) proxyVersion(ctx context.Context) (version, error) {
	var statuses []int
	for _, route := range versionRoutes {
		got, err := send(ctx, newClient(timeout, d.tls), http.MethodGet, d.proxyRoute(route), bearer(d.proxyKey()), nil)
		if err != nil {
			return nil, fmt.Errorf("the proxy cannot be reached: %w", err)
		}
		var health struct {
			Version string `json:"litellm_version"`
		}
		_ = json.Unmarshal(got.body, &health) // the header may still have it
		if v := parseVersion(cmp.Or(health.Version, got.header.Get("X-Litellm-Version"))); v != nil {
			return v, nil
		}
		statuses = append(statuses, got.status)
	}
	return nil, fmt.Errorf("neither %s (HTTP %d) nor %s (HTTP %d) tells it", versionRoutes[0], statuses[0], versionRoutes[1], statuses[1])
}

func (d *Doctor) checkVersion(ctx context.Context) Finding {
	const c check = "litellm.version"
	switch v, err := d.proxyVersion(ctx); {
	case err != nil:
		return c.found(Unchecked, fixFor(err, fixVersion), "The version is unknown: %v.", err)
	case v.below(advisedVersion):
		return c.found(Warning, "Read LiteLLM's release notes on tracing and spend logs, and consider an upgrade.",
			"LiteLLM %s is below %s. That threshold is a precaution that has not been verified: gputoll itself is tested with 1.82.6.", v, advisedVersion)
	default:
		return c.ok("LiteLLM %s is not below %s.", v, advisedVersion)
	}
}
