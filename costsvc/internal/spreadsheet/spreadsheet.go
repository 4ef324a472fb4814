// Package spreadsheet keeps users' text in a CSV file from being read as a formula, or as anything but text.
package spreadsheet

import (
	"regexp"
	"strings"
	"unicode"
)

var (
	leadingFormula = regexp.MustCompile(`^[\s\pZ\pC]*[=+\-@\t\r]`)
	// A spreadsheet that expects the other separator ignores our quotes and starts a cell inside the text.
	innerFormula = regexp.MustCompile(`([;,\t\r\n])([\pZ"]*[=+\-@])`)
)

// Defuse puts an apostrophe wherever a spreadsheet could start to read a formula.
func Defuse(s string) string {
	if strings.ContainsAny(s, ";,\t\r\n") { // many times as fast as the search, and ids have none
		s = innerFormula.ReplaceAllString(s, "$1'$2")
	}
	if leadingFormula.MatchString(s) {
		return "'" + s
	}
	return s
}

// StripControls drops control characters and those that reverse the direction of text. A tab or a line break becomes a space.
func StripControls(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t' || r == '\n' || r == '\u2028' || r == '\u2029':
			return ' '
		case unicode.IsControl(r) || (r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)):
			return -1
		default:
			return r
		}
	}, s)
}

// Name is a user's text as it goes into a CSV file.
func Name(s string) string { return Defuse(StripControls(s)) }

// DefuseJSON is Defuse for a compact list or object. A semicolon can only be inside a string, where JSON's own escape loses nothing.
func DefuseJSON(s string) string { return strings.ReplaceAll(s, ";", `\u003b`) }
