package redactprocessor

import (
	"regexp"
	"strings"

	"github.com/gputoll/gputoll/internal/model/mask"
)

// maxMessage is the length in bytes at which error text is cut.
const maxMessage = 8 << 10

// secretsInMessages keep their first group. They are too slow for megabytes of content.
var secretsInMessages = []*regexp.Regexp{
	regexp.MustCompile(`(?i)(\b(?:bearer|basic)\s+)[\w.~+/=-]{12,}`),
	regexp.MustCompile(`(?i)((?:api[ _-]?key|secret(?:[ _-]?key)?|password|access[_-]token)(?: provided| passed)?\\?['"]?\s*[=:]\s*\\?['"]?)[^\s'"\\,&}\[]{6,}`),
}

// scrubMessage removes secrets from error text. Unless content is kept, it leaves only what is known to be safe.
func scrubMessage(text string, keepContent bool) string {
	if !keepContent {
		return knownParts(text[:min(len(text), maxMessage)])
	}
	// Masking comes first, because a cut can part a password from the @ that gives it away.
	if text = mask.Text(text); len(text) > maxMessage {
		text = text[:maxMessage] + "…"
	}
	for _, secret := range secretsInMessages {
		text = secret.ReplaceAllString(text, "${1}"+mask.Redacted)
	}
	return strings.ToValidUTF8(text, "?")
}

// opening matches the status and the exception classes with which a message begins.
// Further on, a word of that form could be a quotation.
var opening = regexp.MustCompile(`^(?:[1-5]\d\d(?:: |$))?` +
	`(?:(?:[a-z_]{1,24}\.){0,4}(?:[A-Z][A-Za-z_]{0,40})?(?:Error|Exception|Timeout|Timeout Error)(?:: | - |$)){0,8}`)

// maxPhrases bounds what a quoted prompt can add to a message by using the same words.
const maxPhrases = 8

// knownParts returns the opening of an error text and its known phrases, with a mark for each stretch between them.
func knownParts(text string) string {
	copied := len(opening.FindString(text))
	out := []byte(text[:copied])
	skipTo := func(end int) {
		if gap := text[copied:end]; len(gap) <= len(" - ") && strings.Trim(gap, " .,:;-()!") == "" {
			out = append(out, gap...)
			return
		}
		if len(out) > 0 && out[len(out)-1] != ' ' {
			out = append(out, ' ')
		}
		if out = append(out, mask.Redacted...); end < len(text) {
			out = append(out, ' ')
		}
	}
	for at, found := copied, 0; at < len(text) && found < maxPhrases; {
		length := phraseAt(text[at:])
		if length == 0 {
			at += max(1, len(firstWord(text[at:])))
			continue
		}
		skipTo(at)
		out = append(out, text[at:at+length]...)
		at, copied, found = at+length, at+length, found+1
	}
	skipTo(len(text))
	return string(out)
}
