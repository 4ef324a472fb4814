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
	"github.com/gputoll/gputoll/internal/config/langfuseapi"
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
	p := project{Langfuse: d.Config.LangfuseFor(team), key: d.Config.LangfuseKey(team)}
	settings, err := d.Config.LangfuseTLS()
	if err != nil {
		return p, err
	}
	secure, err := settings.LoadTLSConfig(ctx)
	p.http = newClient(timeout, secure)
	return p, err
}

func (p project) send(ctx context.Context, method, path string, body io.Reader) (answer, error) {
	return send(ctx, p.http, method, langfuseapi.Base(p.Host)+path, http.Header{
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
		keys := p.check(ctx)
		if findings = append(findings, keys); keys.Status == OK {
			findings = append(findings, p.judgeID(langfuseapi.ProjectID(ctx, d.Config, team)))
		}
	}
	return findings
}

// judgeID compares the configured project id with what Langfuse says.
func (p project) judgeID(id string, err error) Finding {
	const c check = "langfuse.links"
	switch {
	case err != nil && p.ProjectID != "":
		return c.found(Unchecked, "Open a link to see that it works.", "%s.project_id cannot be confirmed: %v.", p.key, err)
	case err != nil:
		return c.found(Warning, "Set "+p.key+".project_id, or let GET /api/public/projects through to Langfuse.",
			"Requests get no link to the project in %s, whose id is unknown: %v.", p.key, err)
	case p.ProjectID != "" && p.ProjectID != id:
		return c.found(Problem, "Correct or remove "+p.key+".project_id.", "Links lead to project %q, but the keys in %s are those of %q.", p.ProjectID, p.key, id)
	}
	return c.ok("Links for %s lead to %s", p.key, langfuseapi.TraceURL(p.Langfuse, id, "ID"))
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
