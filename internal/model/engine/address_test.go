package engine_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gputoll/gputoll/internal/model/engine"
)

func TestAnAddressHasNeitherSecretsNorRoutes(t *testing.T) {
	for text, want := range map[string]engine.Address{
		"http://vllm-a:8000/v1":                                   "vllm-a:8000",
		" HTTP://VLLM-a./v1/chat/completions ":                    "vllm-a:80",
		"https://user:secret@llm.example.com/big/v1?key=secret#x": "llm.example.com:443/big",
		"dns+http://vllm:8000/metrics":                            "vllm:8000",
		"https://example.com/a/b/c/d":                             "example.com:443/a/b",
		"[fd00::1]:8000":                                          "[fd00::1]:8000",
		"vllm-*.llm":                                              "vllm-*.llm",
		"":                                                        "",
		"http://":                                                 "",
		"two words":                                               "",
	} {
		assert.Equal(t, want, engine.ParseAddress(text), text)
		assert.Equal(t, want, engine.ParseAddress(string(want)), "%s, again", text)
	}
}

func TestAPatternMayLeaveOutThePortAndThePath(t *testing.T) {
	const address = engine.Address("vllm-a.llm.svc.cluster.local:8000/big")
	for pattern, fits := range map[engine.Address]bool{
		"vllm-a.llm": true, "vllm-*:8000": true, "vllm-a.llm:8000/big": true,
		"vllm-a.llm:8001": false, "vllm-a.llm/bi": false, "vllm-b.llm": false, "vllm-a.other": false,
	} {
		assert.Equal(t, fits, address.Fit(pattern) > 0, pattern)
	}
}
