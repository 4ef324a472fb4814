package config

import "cmp"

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

// LangfuseKey returns the key of the configuration that sets a team's project.
func (c *Config) LangfuseKey(team string) string {
	if c.Teams[team].Langfuse != nil {
		return "teams." + team + ".langfuse"
	}
	return "langfuse"
}
