package config

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/transport/auth"
)

const provider = "issuer: 'https://id.example.com', audience: gputoll"

func TestAFaultyScopeIsRefusedWithoutItsToken(t *testing.T) {
	for text, want := range map[string]string{
		"teams: [{token: s3cret-of-a-team}]":                                          "teams[0]: teams or organizations must list",
		"organizations: [{organizations: acme}]":                                      "organizations[0]: token is required",
		"teams: [{token: s3cret-of-a-team, teams: ['']}]":                             "is empty",
		"teams: [{token: s3cret-of-a-team, teams: ['*']}]":                            "* is no id",
		"teams: [{token: s3cret-of-a-team, teams: 'a, b'}]":                           "write several as a list",
		"oidc: {" + provider + ", groups: {a: {role: read, teams: }}}":                "at least one id",
		"teams: [s3cret-of-a-team]":                                                   "must be keys with values",
		"teams: [{token: s3cret-of-a-team, team: a}]":                                 "did you mean teams?",
		"teams: [{token:s3cret-of-a-team, teams: a}]":                                 "unknown key",
		"read: s3cret-of-a-team, teams: [{token: s3cret-of-a-team, teams: a}]":        "each token must be different",
		"disabled: true, teams: [{token: s3cret-of-a-team, teams: a}]":                "remove one or the other",
		"disabled: true, oidc: {" + provider + ", groups: {a: {role: read}}}":         "remove one or the other",
		"oidc: {issuer: 'http://id.example.com'}":                                     "must begin with https://",
		"oidc: {issuer: 'https://me:s3cret@id.example.com'}":                          "no user, password or query",
		"oidc: {issuer: 'https://id.example.com/.well-known/openid-configuration'}":   "without /.well-known",
		"oidc: {issuer: 'https://id.example.com'}":                                    "audience is required",
		"oidc: {" + provider + "}":                                                    "groups must give",
		"oidc: {" + provider + ", groups: {a: {}}}":                                   "groups.a: needs a role",
		"oidc: {" + provider + ", groups: {a: {role: ingest}}}":                       "role must be read or close",
		"oidc: {" + provider + ", groups: {a: {role: read, teams: []}}}":              "at least one id",
		"oidc: {" + provider + ", groups: {a: {role: close, organizations: [acme]}}}": "close is for all teams",
	} {
		_, err := Parse([]byte("auth: {" + text + "}"))
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "s3cret", text)
	}
}

func TestAnIdentityProviderStandsInForTheTokensToReadAndClose(t *testing.T) {
	cfg, err := Parse([]byte(`
listen: {http: "0.0.0.0:4380"}
auth:
  ingest: in
  teams: {token: s3cret, teams: search}
  oidc: {` + provider + `, groups: {finance: {role: close}, leads: {role: read, teams: [b, a, b]}}}`))
	require.NoError(t, err)
	assert.Equal(t, map[string]auth.Grant{
		"finance": {Role: auth.Close, Scope: auth.Scope{All: true}}, "leads": {Role: auth.Read, Scope: auth.Scope{Teams: []string{"a", "b"}}},
	}, cfg.Auth.OIDC.Grants())
	assert.NotContains(t, fmt.Sprintf("%v", cfg.Auth), "s3cret")
}
