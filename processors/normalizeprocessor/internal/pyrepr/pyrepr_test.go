package pyrepr

import (
	"encoding/json"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var samples = map[Value]string{
	`{'a': {'b': 'x'}}`:                                             "x",
	`{"a": {"b": -1.5e3}}`:                                          "-1.5e3",
	`{'a': {'b': None}}`:                                            "",
	`{'a': {'b': "it's"}}`:                                          "it's",
	`{'a': {'b': 'it\'s \xe9\n'}}`:                                  "it's é\n",
	`{"a": {"b": "\ud83d\ude00\/"}}`:                                "😀/",
	`{'z': "}, 'a': {'b': 'no'}", 'a': {'b': 'x'}}`:                 "x",
	`{'z': <Role.USER: 'user'>, 'y': U(n=1, m=[2]), 'a': {'b': 7}}`: "7",
	`{'a': {'b': 'x'}, 'cut': 'sho`:                                 "x",
	`{'a': {'b': 'x', 'cut': 'sho`:                                  "x",
	`{'a': {'b': 12`:                                                "",
	`[1]`:                                                           "",
}

func TestGet(t *testing.T) {
	for text, want := range samples {
		assert.Equal(t, want, text.Get("a", "b").Text(), text)
	}
}

func TestItems(t *testing.T) {
	assert.Equal(t, []Value{"'a,'", "[1, 2]"}, slices.Collect(Value("['a,', [1, 2]]").Items()))
	assert.Empty(t, slices.Collect(Value("[]").Items()))
}

func FuzzText(f *testing.F) {
	for text := range samples {
		f.Add(string(text))
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, value := range Value(text).Fields() {
			require.Contains(t, text, string(value))
			value.Text()
		}
		for item := range Value(text).Items() {
			require.Contains(t, text, string(item))
		}
		if encoded, err := json.Marshal(map[string]string{"a": text, "b": text}); err == nil && utf8.ValidString(text) {
			require.Equal(t, text, Value(encoded).Get("b").Text())
		}
	})
}
