// Package glob matches names against patterns in which * stands for any text and ? for one character.
// Unlike path.Match, * crosses slashes, which model names are full of.
package glob

import (
	"slices"
	"unicode/utf8"
)

// Match reports whether the whole name fits the pattern.
func Match(pattern, name string) bool {
	afterStar, retryAt := -1, 0
	p, n := 0, 0
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			p++
			afterStar, retryAt = p, n
		case p < len(pattern) && pattern[p] == '?':
			_, size := utf8.DecodeRuneInString(name[n:])
			p, n = p+1, n+size
		case p < len(pattern) && pattern[p] == name[n]:
			p, n = p+1, n+1
		case afterStar >= 0:
			_, size := utf8.DecodeRuneInString(name[retryAt:])
			retryAt += size
			p, n = afterStar, retryAt
		default:
			return false
		}
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}

// Any reports whether any pattern fits any of the names. An empty name is an unknown one and fits nothing.
func Any(patterns []string, names ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return name != "" && Match(pattern, name) })
	})
}
