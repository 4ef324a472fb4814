package doctor

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/transport/outbound"
)

const (
	langfuseCheck check = "langfuse"

	otlpPath         = "/api/public/otel"
	tracesPath       = "/v1/traces"
	observationsPath = "/api/public/v2/observations"
)

// project is one Langfuse project, with the key of the configuration that sets it.
type project struct {
	config.Langfuse
	key  string
	http *http.Client
}

func (d *Doctor) projectOf(ctx context.Context, team string) (project, error) {
	p := project{Langfuse: d.Config.LangfuseFor(team), key: "langfuse"}
	if d.Config.Teams[team].Langfuse != nil {
		p.key = "teams." + team + ".langfuse"
	}
	settings, err := d.Config.LangfuseTLS()
	if err != nil {
		return p, err
	}
	secure, err := settings.LoadTLSConfig(ctx)
	p.http = newClient(timeout, secure)
	return p, err
}

func (p project) send(ctx context.Context, method, path string, body io.Reader) (answer, error) {
	// Like the exporter, this takes a host that already ends in the OTLP path.
	base := strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(p.Host, "/"), otlpPath+tracesPath), otlpPath)
	return send(ctx, p.http, method, base+path, http.Header{
		"Authorization":                {"Basic " + base64.StdEncoding.EncodeToString([]byte(p.PublicKey+":"+string(p.SecretKey)))},
		"Content-Type":                 {"application/json"},
		"X-Langfuse-Ingestion-Version": {"4"},
	}, body)
}

func (d *Doctor) checkLangfuse(ctx context.Context) (findings []Finding) {
	if d.Config.Langfuse.Host == "" {
		return []Finding{langfuseCheck.found(Unchecked, "Set langfuse.host, public_key and secret_key.", "No Langfuse is configured.")}
	}
	teams := slices.DeleteFunc(slices.Sorted(maps.Keys(d.Config.Teams)), func(id string) bool { return d.Config.Teams[id].Langfuse == nil })
	for _, team := range append([]string{""}, teams...) {
		p, err := d.projectOf(ctx, team)
		if err != nil {
			return []Finding{langfuseCheck.found(Problem, "Correct langfuse.ca_file.", "The certificate authority cannot be read: %v.", err)}
		}
		findings = append(findings, p.check(ctx))
	}
	return findings
}

// check exports no spans, which Langfuse authenticates like any export and then does not store.
func (p project) check(ctx context.Context) Finding {
	const c = langfuseCheck
	host := outbound.Shown(p.Host)
	got, err := p.send(ctx, http.MethodPost, otlpPath+tracesPath, strings.NewReader(`{"resourceSpans":[]}`))
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return c.found(Problem, fixFor(err, "Renew the certificate, or set "+p.key+".host to a name that it has."), "The certificate of %s is not trusted: %v.", host, err)
	}
	switch {
	case err != nil:
		return c.found(Problem, "Correct "+p.key+".host, or start Langfuse.", "%s cannot be reached: %v.", host, err)
	case got.status/100 == 2 && json.Valid(got.body):
		return c.ok("%s accepts the keys in %s.", host, p.key)
	case got.status == http.StatusUnauthorized:
		return c.found(Problem, "Correct "+p.key+".public_key and "+p.key+".secret_key. On Langfuse Cloud, the host must be that of their region.",
			"%s refuses the keys in %s.", host, p.key)
	case got.status == http.StatusForbidden:
		return c.found(Problem, "See whether the plan's limit has suspended ingestion, or a proxy in front of "+p.key+".host blocks it.",
			"%s forbids exports with the keys in %s.", host, p.key)
	case got.status == http.StatusTooManyRequests:
		return c.found(Warning, "Lower sampling.baseline, or raise the plan's limit.", "%s is throttling the project in %s.", host, p.key)
	case got.status/100 == 5:
		return c.found(Problem, "Read the log of the Langfuse at "+p.key+".host. gputoll queues traces meanwhile.", "%s answers HTTP %d.", host, got.status)
	}
	return c.found(Problem, "Set "+p.key+".host to the base URL of Langfuse, with no redirect or login page in between.",
		"%s does not answer like Langfuse (HTTP %d).", host, got.status)
}
