package glob

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

func FuzzMatchAgreesWithRegexp(f *testing.F) {
	for _, seed := range [][2]string{
		{"acme/*", "acme/chat/lora"}, {"acme/*", "other/chat"}, {"*", ""}, {"a*b*c", "abxbc"}, {"?", "é"}, {"*??", "€"}, {"*??a", "€a"}, {"*??x?", "€xy"}, {"[a]", "a"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, pattern, name string) {
		got := Match(pattern, name)
		if utf8.ValidString(pattern) && utf8.ValidString(name) {
			expression := strings.NewReplacer(`\\`, `\\`, `\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern))
			assert.Equal(t, regexp.MustCompile("(?s)^"+expression+"$").MatchString(name), got)
		}
	})
}

func TestAnySkipsUnknownNames(t *testing.T) {
	assert.False(t, Any([]string{"*"}, ""))
	assert.True(t, Any([]string{"x", "acme/*"}, "", "acme/chat"))
}
