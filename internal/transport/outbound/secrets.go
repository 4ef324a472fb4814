package outbound

import (
	"errors"
	"net/url"
	"strings"
)

// Redacted stands where a secret was.
const Redacted = "[REDACTED]"

// ParseURL reads an HTTP address. Its errors quote none of it, as any part of a faulty one may be the password.
func ParseURL(address string) (*url.URL, error) {
	if SplitsPassword(address) {
		return nil, errors.New("must have any /, ? or # in its password percent-encoded, and any @ after its host")
	}
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return nil, errors.New("must begin with http:// or https:// and name a host")
	}
	return u, nil
}

// SplitsPassword reports whether an unescaped character would move part of a URL's password into its host or path, which are shown.
func SplitsPassword(address string) bool {
	_, rest, _ := strings.Cut(address, "://")
	end := strings.IndexAny(rest, "/?#")
	return end >= 0 && strings.Contains(rest[end:], "@")
}

// Shown is an address without its user, password and query. A user name alone is often a token.
func Shown(address string) string {
	u, err := ParseURL(address)
	if err != nil {
		return "an invalid address"
	}
	return u.Scheme + "://" + u.Host + u.EscapedPath()
}

// Cause strips the address from an HTTP client's error, which hides only the password.
func Cause(err error) error {
	if withAddress, is := errors.AsType[*url.Error](err); is {
		return withAddress.Err
	}
	return err
}

// Redact removes secrets from what a server said: a proxy's refusal may quote the request.
func Redact(said string, secrets ...string) string {
	for _, secret := range secrets {
		if secret != "" {
			said = strings.ReplaceAll(said, secret, Redacted)
		}
	}
	return said
}
