package config

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/gputoll/gputoll/internal/transport/outbound"
)

// Errors quote the value that is wrong, and a slip can put a secret under any key.

var (
	quotedText = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	// source is the start of a reference, without any default.
	source   = regexp.MustCompile(`\$\{(?:env|file):[^:}]*`)
	plainKey = regexp.MustCompile(`^[\pL\d_. -]{1,40}$`)
	anchor   = regexp.MustCompile(`unknown anchor '.*' referenced`)
)

// hidden maps the values that no error may quote to what it says instead.
type hidden map[string]string

// fold undoes what parsers do to a value before they quote it.
func fold(value string) string { return strings.ToLower(strings.Join(strings.Fields(value), "")) }

// note hides whatever came from the environment or a file, and a refused value that is long enough to be a secret.
func (h hidden) note(written, value string, refused bool) {
	const longestShown = len("2026-10-01")
	if found := source.FindString(written); found != "" && fold(value) != "" {
		h[fold(value)] = strconv.Quote(found + "}")
	} else if refused && len(value) > longestShown {
		h[fold(value)] = outbound.Redacted
	}
}

func (h hidden) from(err error) error {
	return errors.New(quotedText.ReplaceAllStringFunc(err.Error(), func(quoted string) string {
		value, _ := strconv.Unquote(quoted)
		if instead, found := h[fold(value)]; found {
			return instead
		}
		return quoted
	}))
}

// shownKey hides an unknown key that may be a value: {secret_key:sk-1} and the rest of a password after a comma are keys without one.
func shownKey(key, value *yaml.Node) string {
	if !plainKey.MatchString(key.Value) || (value.Kind == yaml.ScalarNode && value.Value == "") {
		return outbound.Redacted
	}
	return key.Value
}

// withoutAnchor rewrites the only syntax error that quotes the file.
func withoutAnchor(err error) error {
	if anchor.MatchString(err.Error()) {
		return errors.New("yaml: a value starts with * and names no anchor: put it in quotes")
	}
	return err
}
