package auth

import (
	"context"
	"errors"
	"net/http"
	"slices"
)

// Role is what a caller may do, and the key under auth of the tokens that give it.
type Role string

// The roles.
const (
	Ingest Role = "ingest"
	Read   Role = "read"
	Close  Role = "close"
)

// Includes reports whether the role may do what another may.
func (r Role) Includes(other Role) bool { return r == other || (r == Close && other == Read) }

// Scope is whose usage a caller may see. The zero value is nobody's.
type Scope struct {
	All bool
	// Teams and Organizations are ids. An alias would not do: whoever runs a team can change it to any other's.
	Teams, Organizations []string
}

// Has reports whether the scope covers what a team used in an organization. Either may be "".
func (s Scope) Has(team, organization string) bool {
	return s.All || (team != "" && slices.Contains(s.Teams, team)) || (organization != "" && slices.Contains(s.Organizations, organization))
}

// Union returns what either scope covers.
func (s Scope) Union(other Scope) Scope {
	if s.All || other.All {
		return Scope{All: true}
	}
	both := func(a, b []string) []string { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	return Scope{Teams: both(s.Teams, other.Teams), Organizations: both(s.Organizations, other.Organizations)}
}

// Grant is what a token or a group allows.
type Grant struct {
	Role  Role
	Scope Scope
}

// Unscoped grants a role over all teams.
func Unscoped(role Role) Grant { return Grant{Role: role, Scope: Scope{All: true}} }

// Caller is who sent a request. The zero value may do nothing.
type Caller struct {
	// Name is set only where an identity provider vouches for it.
	Name string
	Grant
}

type callerKey struct{}

// WithCaller returns a context from which CallerOf reads the caller.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerOf returns the caller of the request that the context belongs to.
func CallerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

// Authenticator knows one kind of credential.
type Authenticator interface {
	// Authenticate returns ErrUnknown when the request has no credential that it knows. Any error may be shown to the caller.
	Authenticate(r *http.Request) (Caller, error)
}

// The errors of an Authenticator, beside those that say why a credential is not valid.
var (
	ErrUnknown     = errors.New("no known credential")
	ErrNoGrant     = errors.New("you are signed in, and have no access")
	ErrUnavailable = errors.New("the identity provider cannot be reached, so your sign-in cannot be checked: gputoll's log has the cause")
)

// Static gives a grant to whoever has one of the secrets.
type Static struct {
	Secrets Secrets
	Grant   Grant
}

// Authenticate implements Authenticator.
func (s Static) Authenticate(r *http.Request) (Caller, error) {
	if !s.Secrets.Accept(r.Header.Get("Authorization")) {
		return Caller{}, ErrUnknown
	}
	return Caller{Grant: s.Grant}, nil
}

// Chain asks each in turn, until one knows the credential.
type Chain []Authenticator

// Authenticate implements Authenticator.
func (c Chain) Authenticate(r *http.Request) (Caller, error) {
	for _, authenticator := range c {
		if caller, err := authenticator.Authenticate(r); !errors.Is(err, ErrUnknown) {
			return caller, err
		}
	}
	return Caller{}, ErrUnknown
}
