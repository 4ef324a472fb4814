package config

import (
	"cmp"
	"net/url"

	"github.com/gputoll/gputoll/internal/transport/outbound"
)

// LangfuseFor returns the project that a team's traces go to. Its Host is "" when there is none.
func (c *Config) LangfuseFor(team string) Langfuse {
	own := c.Teams[team].Langfuse
	if own == nil {
		return c.Langfuse
	}
	project := *own
	if project.Host == "" {
		project.Host, project.PublicURL = c.Langfuse.Host, cmp.Or(project.PublicURL, c.Langfuse.PublicURL)
	}
	return project
}

// TraceURL returns the page of a team's trace in Langfuse, or "" when there is no Langfuse.
func (c *Config) TraceURL(team, traceID string) string {
	project := c.LangfuseFor(team)
	if project.Host == "" || traceID == "" {
		return ""
	}
	link, _ := url.JoinPath(outbound.Shown(cmp.Or(project.PublicURL, project.Host)), "trace", traceID) // Shown always parses
	return link
}
