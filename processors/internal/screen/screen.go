// Package screen lets llm_correlate ask llm_tail_sampling about a call before it reads the call's
// spans back from its log. Most calls are dropped, and reading them is most of what a release costs.
//
// Components of a pipeline cannot name each other, so the two meet in the context of a batch.
package screen

import (
	"context"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// Sampler is the stage that decides.
type Sampler interface {
	// Drops reports whether nothing about the call or its trace's past is a reason to keep it.
	// The span need have only the trace id and the attributes that describe a call.
	Drops(call ptrace.Span) bool
	// CountDropped counts what was left out on the word of Drops.
	CountDropped(ctx context.Context, calls, spans int64)
}

type key struct{}

// Seek returns a context through which the stage that consumes a batch can set *found.
func Seek(ctx context.Context, found *Sampler) context.Context {
	return context.WithValue(ctx, key{}, found)
}

// Offer makes the sampler known to the stage that seeks one. Of several, the first counts.
func Offer(ctx context.Context, sampler Sampler) {
	if found, sought := ctx.Value(key{}).(*Sampler); sought && *found == nil {
		*found = sampler
	}
}
