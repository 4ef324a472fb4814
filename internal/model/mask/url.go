package mask

import (
	"slices"
	"strings"
)

// urlEnds are the bytes that end a URL inside other text.
const urlEnds = " \t\r\n\"<>\\"

func until(text, ends string) string {
	if end := strings.IndexAny(text, ends); end >= 0 {
		return text[:end]
	}
	return text
}

// userInfo masks the password of each URL, or a user name that stands alone, which is often a token.
func userInfo(text string) string {
	e := editor{text: text}
	for at := 0; ; {
		next := strings.Index(text[at:], "://")
		if next < 0 {
			return e.result()
		}
		at += next + len("://")
		url, _, _ := strings.Cut(text[at:], "://")
		url = until(url, urlEnds)
		authority := until(url, "/?#")
		end := strings.LastIndexByte(authority, '@')
		// What follows a colon and is no port is a password with an unescaped /, ? or #.
		if _, port, _ := strings.Cut(authority, ":"); end < 0 && strings.Trim(until(port, "',)"), "0123456789") != "" && url[0] != '[' {
			end = strings.IndexByte(url, '@')
		}
		start := strings.IndexByte(url[:max(end, 0)], ':') + 1
		if start < end && !strings.HasPrefix(url, maskStart+":") {
			e.replace(at+start, at+end, Redacted)
		} else if start = strings.Index(url[:max(end, 0)], "]:"); start >= 0 { // the user was a key
			e.replace(at+start+len("]:"), at+end, Redacted)
		}
	}
}

var (
	passwordEndings = []string{"password", "passwd", "pwd"}
	secretEndings   = append([]string{
		"key", "keyid", "token", "secret", "signature", "credential", "credentials", "authorization", "jwt", "assertion", "sessionid",
	}, passwordEndings...)
	secretNames = []string{"sig", "auth", "code", "pass", "ticket"}
)

// parameters masks the value of each name=value in a query whose name announces a secret.
// With connectionStrings it also masks them after a semicolon, and passwords anywhere.
func parameters(text string, connectionStrings bool) string {
	e := editor{text: text}
	for at := 0; ; {
		next := strings.IndexByte(text[at:], '=')
		if next < 0 {
			return e.result()
		}
		equals := at + next
		start := equals
		for start > at && (isKeyByte(text[start-1]) || text[start-1] == '.') {
			start--
		}
		at = equals + 1
		name, before := text[start:equals], byte(0)
		if start > 0 {
			before = text[start-1]
		}
		if rest, escaped := strings.CutPrefix(name, "u0026"); escaped && before == '\\' {
			name, before = rest, '&'
		}
		inQuery := before == '?' || before == '&' || before == '#' || (connectionStrings && before == ';')
		if (inQuery && isSecret(name)) || (connectionStrings && hasEnding(name, passwordEndings)) {
			start, at = valueAt(text, at)
			if value := text[start:at]; value != "" && !isMask(value) {
				e.replace(start, at, Redacted)
			}
		}
	}
}

// valueAt returns the bounds of a parameter's value, inside its quotes if it has any.
func valueAt(text string, at int) (start, end int) {
	if at < len(text) && text[at] == '\'' {
		if value := until(text[at+1:], `'"`); value != "" && !strings.ContainsAny(value[:1], ",})]") {
			return at + 1, at + 1 + len(value)
		}
	}
	return at, at + len(until(text[at:], urlEnds+"&#;'"))
}

func isMask(value string) bool {
	return strings.HasPrefix(value, maskStart) && strings.IndexByte(value, ']') == len(value)-1
}

func isSecret(name string) bool {
	return hasEnding(name, secretEndings) || slices.ContainsFunc(secretNames, func(secret string) bool { return strings.EqualFold(name, secret) })
}

func hasEnding(name string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool {
		return len(name) >= len(ending) && strings.EqualFold(name[len(name)-len(ending):], ending)
	})
}
