package redactprocessor

import "strings"

// phrases are the parts of error texts that say what failed and quote nothing. Case does not matter, and # is a number.
// One that is missing here costs some detail, and leaks nothing.
var phrases = byFirstWord(
	// Statuses
	`code":#`, `code": #`, "code': #", "error code: #", "status code #", "status code: #", "status_code=#", "status #", "HTTP #", "errno #",
	"answered #", "bad request", "unauthorized", "forbidden", "not found", "unprocessable entity", "too many requests",
	"internal server error", "bad gateway", "service unavailable", "gateway timeout", "not implemented", "not supported",
	// Lengths
	"this model's maximum context length is # tokens", "maximum context length", "context length", "context window", "maximum model length of #",
	"your request has # input tokens", "you requested # tokens", "you requested # output tokens", "your messages resulted in # tokens",
	"your prompt contains at least # input tokens", "# in the messages, # in the completion", "prompt is too long: # tokens > # maximum",
	"the input (# tokens) is longer than the model's context length (# tokens)", "max_tokens", "max_completion_tokens",
	"is too large: #", "too large", "too long",
	// Limits
	"rate limit", "rate limit exceeded", "rate limit reached", "max parallel request limit reached", "current limit: #", "try again in # seconds",
	"budget has been exceeded", "budget exceeded", "current cost: #", "max budget: #", "exceeded your current quota", "quota exceeded",
	// Access
	"authentication error", "authentication failed", "invalid proxy server token", "invalid API key", "incorrect API key provided",
	"no API key passed in", "unknown key", "expired key", "key is blocked", "not allowed to access model", "permission denied", "access denied",
	// Routing and engines
	"invalid model name", "does not exist", "no deployments available", "no healthy deployments", "no fallback model group found",
	"LiteLLM retried: # times", "LiteLLM max retries: #", "no capacity", "overloaded", "queue is full", "out of memory", "CUDA out of memory",
	"CUDA error", "EngineDeadError", "EngineCore encountered an issue", "aborted", "cancelled", "canceled", //nolint:misspell // both occur
	// Connections
	"timeout", "timed out", "connection timed out", "request timed out", "timeout passed=#", "time taken=# seconds", "deadline exceeded",
	"took too long", "connection error", "connection refused", "connection reset", "connection closed", "refused", "cannot connect to host",
	"all connection attempts failed", "server disconnected", "client disconnected", "peer closed connection", "broken pipe", "unexpected EOF",
	"name or service not known", "temporary failure in name resolution", "no such host", "certificate verify failed", "fetch failed",
	"can't reach database server", "too many connections", "ECONNREFUSED", "ECONNRESET", "ETIMEDOUT", "ENOTFOUND",
	// Requests and answers
	"validation error", "validation errors", "field required", "invalid request", "invalid JSON", "invalid response object",
	"failed to parse", "failed to parse tool call arguments", "error parsing chunk", "unable to get json response", "expecting value",
	"unterminated string", "chat template", "content policy", "content management policy", "content filter", "violated guardrail policy", "blocked",
)

func byFirstWord(all ...string) map[string][]string {
	index := make(map[string][]string)
	for _, phrase := range all {
		word := strings.ToLower(firstWord(phrase))
		index[word] = append(index[word], phrase)
	}
	return index
}

func firstWord(text string) string {
	for i := range len(text) {
		if c := text[i]; c != '_' && !isDigit(c) && (c|0x20 < 'a' || c|0x20 > 'z') {
			return text[:i]
		}
	}
	return text
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

// phraseAt returns the length of the longest phrase with which text begins, or 0.
func phraseAt(text string) (longest int) {
	word := firstWord(text)
	if word == "" {
		return 0
	}
	if isDigit(word[0]) {
		word = "" // as for the phrases that begin with a number
	}
	for _, phrase := range phrases[strings.ToLower(word)] {
		if rest, ok := cutPhrase(text, phrase); ok && firstWord(rest) == "" {
			longest = max(longest, len(text)-len(rest))
		}
	}
	return longest
}

func cutPhrase(text, phrase string) (rest string, ok bool) {
	for {
		words, more, hasNumber := strings.Cut(phrase, "#")
		if len(text) < len(words) || !strings.EqualFold(text[:len(words)], words) {
			return "", false
		}
		if text, phrase = text[len(words):], more; !hasNumber {
			return text, true
		}
		if text, ok = cutNumber(text); !ok {
			return "", false
		}
	}
}

// cutNumber takes off a count or a decimal. Longer numbers than any count could be a phone's or a card's.
func cutNumber(text string) (rest string, ok bool) {
	const digits, maxDigits = "0123456789", 8
	rest = strings.TrimLeft(text, digits)
	whole := len(text) - len(rest)
	if len(rest) > 1 && rest[0] == '.' && isDigit(rest[1]) {
		rest = strings.TrimLeft(rest[1:], digits)
	}
	return rest, whole > 0 && whole <= maxDigits
}
