// Package pastedid finds a request's id in what people paste: a header line, a JSON pair or a link.
package pastedid

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/gputoll/gputoll/internal/model/sighting"
)

var (
	traceparent = regexp.MustCompile(`(?i)\b[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}\b`)
	// pair is a name and its value, also as curl or a browser's inspector shows a header.
	pair = regexp.MustCompile(`(?s)^(?:(?:[<>]|-H|--header)\s*)?["']?[\w.-]+\\?["']?(?:\s*[:=]|[\t\r\n])\s*(.+)$`)
	// member is the id in a piece of JSON, such as a whole response.
	member = regexp.MustCompile(`"(?:\w+_)?id"\s*:\s*"([^"]+)"`)
	link   = regexp.MustCompile(`https?://[^\s"'<>)]+`)
	uuid   = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// Candidates returns the ids that a text may stand for, from the most literal on. An id may itself hold a colon or a quote.
func Candidates(text string) (ids []string) {
	readings := []string{strings.TrimSpace(text), unwrap(text)}
	if found := traceparent.FindStringSubmatch(text); found != nil {
		readings = append(readings, found[1])
	}
	if found := member.FindStringSubmatch(text); found != nil {
		readings = append(readings, found[1])
	}
	if address, err := url.Parse(link.FindString(text)); err == nil && address.Host != "" {
		readings = append(readings, inLink(address)...)
	} else if found := pair.FindStringSubmatch(unwrap(text)); found != nil {
		readings = append(readings, unwrap(found[1]))
	}
	for _, reading := range readings {
		lower := strings.ToLower(sighting.Clip(reading))
		spellings := append(sighting.Spellings(reading), lower)
		if uuid.MatchString(lower) { // a trace id, as some tools print it
			spellings = append(spellings, strings.ReplaceAll(lower, "-", ""))
		}
		for _, id := range spellings {
			if id != "" && !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

func unwrap(text string) string {
	return strings.TrimFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.In(r, unicode.Quotation_Mark, unicode.Cf) || strings.ContainsRune("`,;.\\{}[]()<>", r)
	})
}

// inLink reads Langfuse's pages of a trace or session, and its lists with a trace open beside them.
func inLink(address *url.URL) []string {
	query := address.Query()
	ids := []string{query.Get("traceId"), query.Get("peek"), query.Get("id")}
	parts := strings.Split(address.EscapedPath(), "/")
	for i, part := range parts[1:] {
		if id, err := url.PathUnescape(part); err == nil && slices.Contains([]string{"trace", "traces", "sessions"}, parts[i]) {
			ids = append(ids, id)
		}
	}
	return ids
}
