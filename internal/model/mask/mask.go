// Package mask takes keys and the secrets of URLs out of text. It works at the speed of a plain search,
// and masking a text twice changes nothing.
package mask

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// Redacted stands where something was removed.
const Redacted = maskStart + "]"

const (
	maskStart = "[redacted"
	// shortestKey is the length of the master key in LiteLLM's examples. No generated key is below longKey.
	shortestKey, longKey = len("sk-1234"), 20
)

// Text masks a label, an attribute or a message.
func Text(text string) string { return all(text, shortestKey, true) }

// Name masks a name that the configuration refers to, such as a team's id. It spares sk-telecom, which Text does not.
func Name(text string) string { return all(text, longKey, true) }

// Content masks a prompt or a completion. It spares password=x outside a URL, which there is mostly source code.
func Content(text string) string { return all(text, shortestKey, false) }

// all first looks for the one byte that each kind of secret must have. Most labels have none.
func all(text string, shortest int, connectionStrings bool) string {
	if len(text) >= shortest && strings.IndexByte(text, '-') >= 0 {
		text = keys(text, shortest)
	}
	if strings.IndexByte(text, '@') >= 0 {
		text = userInfo(text)
	}
	if strings.IndexByte(text, '=') >= 0 {
		text = parameters(text, connectionStrings)
	}
	return text
}

// editor replaces parts of a text from left to right, and copies nothing until it must.
type editor struct {
	text   string
	out    []byte
	copied int
}

func (e *editor) replace(start, end int, with string) {
	e.out, e.copied = append(append(e.out, e.text[e.copied:start]...), with...), end
}

func (e *editor) result() string {
	if e.out == nil {
		return e.text
	}
	return string(append(e.out, e.text[e.copied:]...))
}

// keys replaces each sk-... key, the form of LiteLLM's, OpenAI's and Langfuse's, by the start of its SHA-256.
// So distinct keys stay distinct, and the mask begins like LiteLLM's own hash of the key.
func keys(text string, shortest int) string {
	e := editor{text: text}
	for at := 0; ; {
		// The search stops at each first letter, and k is far rarer than s.
		next := strings.Index(text[at:], "k-")
		if next < 0 {
			return e.result()
		}
		start := at + next - 1
		if at += next + len("k-"); next == 0 || text[start] != 's' || !startsWord(text, start) {
			continue
		}
		for at < len(text) && isKeyByte(text[at]) {
			at++
		}
		key, least := text[start:at], shortest
		if start > 0 && (text[start-1] == '-' || text[start-1] == '_') { // user_sk-... is a key, and lang-sk-formal is none
			least = longKey
		}
		if len(key) >= least && key != "sk-learn" {
			sum := sha256.Sum256([]byte(key))
			e.replace(start, at, maskStart+":"+hex.EncodeToString(sum[:8])+"]")
		}
	}
}

// startsWord is also true after an escape: \n, %20 or \u0026.
func startsWord(text string, at int) bool {
	before := func(n int, mark string) bool { return at >= n && strings.HasPrefix(text[at-n:], mark) }
	return at == 0 || !isAlphanumeric(text[at-1]) || before(2, `\`) || before(3, "%") || before(6, `\u`)
}

func isAlphanumeric(c byte) bool { return (c >= '0' && c <= '9') || (c|0x20 >= 'a' && c|0x20 <= 'z') }

func isKeyByte(c byte) bool { return c == '-' || c == '_' || isAlphanumeric(c) }
