package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/config/configopaque"

	"github.com/gputoll/gputoll/internal/transport/auth"
	"github.com/gputoll/gputoll/internal/transport/outbound"
)

// Auth holds the access tokens. Several for one purpose let them be rotated.
type Auth struct {
	Ingest []configopaque.String `yaml:"ingest"`
	Read   []configopaque.String `yaml:"read"`
	Close  []configopaque.String `yaml:"close"`
	// Teams and Organizations take the same entries.
	Teams         []ScopedToken `yaml:"teams"`
	Organizations []ScopedToken `yaml:"organizations"`
	OIDC          *OIDC         `yaml:"oidc"`
	// Disabled allows listeners beyond loopback without tokens.
	Disabled bool `yaml:"disabled"`
}

// Scope lists the ids of teams and organizations.
type Scope struct {
	Teams         IDs `yaml:"teams"`
	Organizations IDs `yaml:"organizations"`
}

// IDs is nil only where its key is absent. A key whose last id was deleted must not pass for all teams.
type IDs []string

// ScopedToken reads only what is in its scope.
type ScopedToken struct {
	Token []configopaque.String `yaml:"token"`
	Scope Scope                 `yaml:",inline"`
}

// OIDC is the identity provider whose tokens are accepted.
type OIDC struct {
	Issuer   string `yaml:"issuer"`
	Audience string `yaml:"audience"`
	// GroupsClaim is "groups" unless set.
	GroupsClaim string           `yaml:"groups_claim"`
	NameClaim   string           `yaml:"name_claim"`
	Groups      map[string]Group `yaml:"groups"`
}

// Group has a role over all teams, or reads its scope.
type Group struct {
	Role  auth.Role `yaml:"role"`
	Scope Scope     `yaml:",inline"`
}

// HasReaders reports whether reading needs a credential.
func (a Auth) HasReaders() bool {
	return len(a.Read)+len(a.Close)+len(a.Teams)+len(a.Organizations) > 0 || a.OIDC != nil
}

// ReaderTokens returns what checks every token but those to ingest.
func (a Auth) ReaderTokens() auth.Chain {
	chain := auth.Chain{
		auth.Static{Secrets: auth.NewSecrets(a.Close...), Grant: auth.Unscoped(auth.Close)},
		auth.Static{Secrets: auth.NewSecrets(a.Read...), Grant: auth.Unscoped(auth.Read)},
	}
	for _, entry := range slices.Concat(a.Teams, a.Organizations) {
		chain = append(chain, auth.Static{Secrets: auth.NewSecrets(entry.Token...), Grant: entry.Scope.grant()})
	}
	return chain
}

// Grants returns what each group may do.
func (o *OIDC) Grants() map[string]auth.Grant {
	grants := make(map[string]auth.Grant)
	for name, group := range o.Groups {
		if group.Scope.isSet() {
			grants[name] = group.Scope.grant()
		} else {
			grants[name] = auth.Unscoped(group.Role)
		}
	}
	return grants
}

// isSet holds for an empty list too, which must not pass for all teams.
func (s Scope) isSet() bool { return s.Teams != nil || s.Organizations != nil }

func (s Scope) grant() auth.Grant {
	return auth.Grant{Role: auth.Read, Scope: auth.Scope{}.Union(auth.Scope{Teams: s.Teams, Organizations: s.Organizations})}
}

func (a Auth) validate() error {
	all, problems := slices.Concat(a.Ingest, a.Read, a.Close), []error{under("oidc", a.OIDC.validate())}
	checkEntries := func(key string, entries []ScopedToken) {
		for i, entry := range entries {
			err := entry.Scope.validate()
			if all = append(all, entry.Token...); len(entry.Token) == 0 {
				err = errors.New("token is required")
			}
			problems = append(problems, under(fmt.Sprintf("%s[%d]", key, i), err))
		}
	}
	checkEntries("teams", a.Teams)
	checkEntries("organizations", a.Organizations)
	switch {
	case a.Disabled && len(all) > 0:
		return errors.New("disabled is set and so are tokens: remove one or the other")
	case a.Disabled && a.OIDC != nil:
		return errors.New("disabled is set and so is oidc: remove one or the other")
	case slices.Contains(all, configopaque.String("")):
		return errors.New("a token is empty")
	case len(slices.Compact(slices.Sorted(slices.Values(all)))) < len(all):
		return errors.New("each token must be different, so that one to ingest or read cannot close a month, and a team's shows no other team")
	}
	return errors.Join(problems...)
}

func (s Scope) validate() error {
	ids := slices.Concat(s.Teams, s.Organizations)
	switch {
	case len(ids) == 0:
		return errors.New("teams or organizations must list at least one id")
	case slices.ContainsFunc(ids, func(id string) bool { return id == "" || strings.TrimSpace(id) != id }):
		return errors.New("an id of a team or organization is empty, or has spaces around it")
	case slices.ContainsFunc(ids, func(id string) bool { return strings.Contains(id, ",") }):
		return errors.New("an id has a comma: write several as a list, such as [search, support]")
	case slices.Contains(ids, "*"):
		return errors.New("* is no id: for all teams use auth.read, or a group with only role: read")
	}
	return nil
}

func (o *OIDC) validate() error {
	if o == nil {
		return nil
	}
	issuer, err := outbound.ParseURL(o.Issuer)
	switch {
	case err != nil:
		return under("issuer", err)
	case issuer.User != nil || issuer.RawQuery != "":
		return errors.New("issuer must be the tokens' iss claim, which has no user, password or query")
	case strings.HasSuffix(issuer.Path, "/.well-known/openid-configuration"):
		return errors.New("issuer must be given without /.well-known/openid-configuration")
	case issuer.Scheme != "https" && !isLoopback(net.JoinHostPort(issuer.Hostname(), cmp.Or(issuer.Port(), "80"))):
		return errors.New("issuer must begin with https://, or whoever is on the way could supply its keys")
	case o.Audience == "":
		return errors.New("audience is required: it is the client id that the proxy signs people in with")
	case len(o.Groups) == 0:
		return errors.New("groups must give at least one group a role, teams or organizations")
	}
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(o.Groups)) {
		problems = append(problems, under("groups."+name, o.Groups[name].validate()))
	}
	return errors.Join(problems...)
}

func (g Group) validate() error {
	switch {
	case g.Role == "" && !g.Scope.isSet():
		return errors.New("needs a role, teams or organizations")
	case g.Role != "" && g.Role != auth.Read && g.Role != auth.Close:
		return errors.New("role must be read or close")
	case !g.Scope.isSet():
		return nil
	case g.Role == auth.Close:
		return errors.New("the role close is for all teams: remove the role, or teams and organizations")
	}
	return g.Scope.validate()
}
