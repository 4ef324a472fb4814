// Package engine is the one table of inference engines: how their spans, ids and metrics look,
// and through which providers LiteLLM reaches them. No other package names an engine's habits.
package engine

import (
	"slices"
	"strings"
)

// Engine is one program that serves models, or that routes requests to those that do.
type Engine struct {
	// Name is for people, and Dialect is the source of its sightings.
	Name, Dialect string
	// Scopes begin the names of its instrumentation scopes. ResourceKey is an attribute that only its resource has.
	Scopes      []string
	ResourceKey string
	// IDPrefixes begin the ids that it gives a request as a whole.
	IDPrefixes []string
	// PartPrefixes begin those to which it appends a number for each prompt, turn or piece of audio, even a single one.
	PartPrefixes []string
	// CountedPrefixes and UncountedPrefixes begin the ids of parts whose calls always have token counts, and never.
	CountedPrefixes, UncountedPrefixes []string
	// HexDigits is the length of its ids where they have no prefix.
	HexDigits int
	// UnrelatedChoices is set when each choice of a call has an id of its own, beside one request that only fills the cache.
	UnrelatedChoices bool
	// StartUpOnly is set when all its spans but those of requests are from its start-up.
	StartUpOnly bool
	// Providers are LiteLLM's for this engine alone.
	Providers []string
	Metrics   Metrics
}

// All are the known engines. The first stands in for one whose scope is unknown.
var All = []*Engine{
	{
		Name: "vLLM", Dialect: "vllm", Scopes: []string{"vllm"}, ResourceKey: "vllm.instrumenting_module_name",
		IDPrefixes:      []string{ChatPrefix},
		PartPrefixes:    []string{"cmpl-", "embd-", "pool-", "score-", "rerank-", "classify-", ResponsePrefix, "transcribe-", "translate-"},
		CountedPrefixes: []string{"cmpl-", "embd-", ResponsePrefix}, UncountedPrefixes: []string{"transcribe-", "translate-"},
		Providers: []string{"hosted_vllm", "vllm"},
		Metrics:   vllmMetrics, StartUpOnly: true,
	},
	{Name: "SGLang", Dialect: "sglang", Scopes: []string{"sglang"}, HexDigits: 32, UnrelatedChoices: true, Metrics: sglangMetrics},
	// A router reports no tokens. Its spans stand above those of the engines.
	{Name: "llm-d", Dialect: "llm-d", Scopes: []string{"llm-d", "gateway-api-inference-extension"}},
}

// The ids of these two APIs can be LiteLLM's own too.
const (
	ChatPrefix     = "chatcmpl-"
	ResponsePrefix = "resp_"
)

// CacheBlock is the usual number of tokens in a block of a prefix cache.
const CacheBlock = 16

// Aborted is the reason with which an engine ends a request that nobody waits for any more.
const Aborted = "abort"

// Default is the engine that is assumed where nothing tells.
func Default() *Engine { return All[0] }

func find(test func(*Engine) bool) *Engine {
	if i := slices.IndexFunc(All, test); i >= 0 {
		return All[i]
	}
	return nil
}

func hasAnyPrefix(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// OfScope returns the engine that writes spans under an instrumentation scope, or nil.
func OfScope(scope string) *Engine {
	return find(func(e *Engine) bool { return hasAnyPrefix(scope, e.Scopes) })
}

// HasUnrelatedChoices reports whether the engine of a dialect gives each choice an id of its own.
func HasUnrelatedChoices(dialect string) bool {
	return find(func(e *Engine) bool { return e.UnrelatedChoices && e.Dialect == dialect }) != nil
}

// OnlyStartsUp reports whether a dialect's spans that report no request belong to none.
func OnlyStartsUp(dialect string) bool {
	return find(func(e *Engine) bool { return e.StartUpOnly && e.Dialect == dialect }) != nil
}

// NamesRequests reports whether an engine gives whole requests ids like this one.
func NamesRequests(id string) bool {
	return find(func(e *Engine) bool { return hasAnyPrefix(id, e.IDPrefixes) || e.hasHexID(id) }) != nil
}

func (e *Engine) hasHexID(id string) bool {
	return id != "" && len(id) == e.HexDigits && strings.Trim(id, "0123456789abcdef") == ""
}

// MayHaveUnrelatedChoices reports whether an id is that of an engine that gives each choice one of its own.
func MayHaveUnrelatedChoices(id string) bool {
	return find(func(e *Engine) bool { return e.UnrelatedChoices && e.hasHexID(id) }) != nil
}

// NumbersParts reports whether an engine appends a number to ids like this one.
func NumbersParts(id string) bool {
	return find(func(e *Engine) bool { return hasAnyPrefix(id, e.PartPrefixes) }) != nil
}

// Suits reports whether a part's id can belong to a call that has token counts, or to one that has none.
func Suits(id string, counted bool) bool {
	return find(func(e *Engine) bool {
		return (counted && hasAnyPrefix(id, e.UncountedPrefixes)) || (!counted && hasAnyPrefix(id, e.CountedPrefixes))
	}) == nil
}
