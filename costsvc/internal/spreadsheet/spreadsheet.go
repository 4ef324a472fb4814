// Package spreadsheet keeps users' text in a CSV file from being read as a formula.
package spreadsheet

import (
	"regexp"
	"strings"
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

// DefuseJSON does so for a compact list or object. A semicolon can only be inside a string, where JSON's own escape loses nothing.
func DefuseJSON(s string) string { return strings.ReplaceAll(s, ";", `\u003b`) }
