// Package langfuseapi knows the addresses of a Langfuse, and asks it for the project that a key pair belongs to.
package langfuseapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/transport/outbound"
)

const (
	timeout        = 10 * time.Second
	maxAnswerBytes = 1 << 20
)

// Base takes, like the exporter, a host that already ends in the OTLP path.
func Base(host string) string {
	return strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(host, "/"), "/api/public/otel/v1/traces"), "/api/public/otel")
}

// TraceURL returns the page of a trace. The shorter /trace/ID reads a table that a default Langfuse v4 does not write.
func TraceURL(project config.Langfuse, projectID, traceID string) string {
	return Base(outbound.Shown(cmp.Or(project.PublicURL, project.Host))) + "/project/" + url.PathEscape(projectID) + "/traces/" + traceID
}

// ProjectID asks for the id of a team's project. Its errors hold neither the keys nor any of the answer.
func ProjectID(ctx context.Context, cfg *config.Config, team string) (string, error) {
	settings, err := cfg.LangfuseTLS()
	if err != nil {
		return "", err
	}
	secure, err := settings.LoadTLSConfig(ctx)
	if err != nil {
		return "", err
	}
	// A redirect could carry the keys elsewhere.
	client := &http.Client{
		Timeout: timeout, Transport: outbound.Transport(secure),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	project := cfg.LangfuseFor(team)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, project.Host, nil)
	if err != nil {
		return "", outbound.Cause(err)
	}
	request.URL.Path, request.Close = Base(request.URL.Path)+"/api/public/projects", true
	request.SetBasicAuth(project.PublicKey, string(project.SecretKey))
	response, err := client.Do(request)
	if err != nil {
		return "", outbound.Cause(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("GET /api/public/projects answers HTTP %d", response.StatusCode)
	}
	var list struct{ Data []struct{ ID string } }
	if json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(&list) != nil || len(list.Data) == 0 || list.Data[0].ID == "" {
		return "", errors.New("GET /api/public/projects names no project")
	}
	return list.Data[0].ID, nil
}
