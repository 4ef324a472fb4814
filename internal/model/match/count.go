package match

import (
	"slices"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/engine"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// UsageSource says whose token counts a request carries.
type UsageSource string

// The sources of usage.
const (
	UsageEngine  UsageSource = "engine"
	UsageGateway UsageSource = "gateway"
	// UsageMissing is a call that may have used the GPU and reported nothing.
	UsageMissing UsageSource = "missing"
	// UsageNone is a gateway cache hit, or a second report.
	UsageNone UsageSource = "none"
)

// engineTally is the sum of a request's engine spans.
type engineTally struct {
	tokens sighting.Tokens
	// repeats are prompt tokens that a further choice, or the decode half, counted again.
	repeats int64
	// several is set when the ids show that the request may have more spans.
	several bool
	// gap is set when the ids or the choice count show that a span is missing.
	gap bool
	// exact is set when the engine itself counts the repeats among its cached tokens.
	exact           bool
	numberedChoices bool
}

func isUnrelatedChoice(span *sighting.Sighting) bool {
	return span.Choices > 1 && isUnrelatedPart(span)
}

// tallyChoices adds up spans that share no id and all have one prompt.
func tallyChoices(spans []*sighting.Sighting) engineTally {
	sum := engineTally{several: true, exact: true}
	var asked, seen int64
	for _, span := range spans {
		if sum.tokens.Add(span.Tokens, 1); span.Choices > 1 {
			asked, seen = span.Choices, seen+1
		}
	}
	sum.repeats, sum.gap = sum.tokens.Input-spans[0].Tokens.Input, seen < asked
	return sum
}

func tally(spans []*sighting.Sighting) engineTally {
	if slices.ContainsFunc(spans, isUnrelatedChoice) {
		return tallyChoices(spans)
	}
	var sum engineTally
	var prompts map[string]bool
	lastChoice, lastPrompt := 0, 0
	for _, span := range spans {
		sum.tokens.Add(span.Tokens, 1)
		id := parseEngineID(span.ResponseID)
		lastChoice = max(lastChoice, id.choiceIndex, int(span.Choices)-1)
		if id.promptIndex != noIndex && engine.NumbersParts(id.prompt) {
			lastPrompt = max(lastPrompt, id.promptIndex)
			sum.several = true
		}
		sum.numberedChoices = sum.numberedChoices || id.choiceIndex != noIndex
		sum.several = sum.several || id.choiceIndex != noIndex || isUnrelatedPart(span)
		if len(spans) > 1 && id.prompt != "" {
			if prompts == nil {
				prompts = make(map[string]bool, len(spans))
			}
			if prompts[id.prompt] {
				sum.repeats += span.Tokens.Input
			}
			prompts[id.prompt] = true
		}
	}
	// A V0 engine sums all choices in one span, so a gap only counts when the gateway saw more.
	sum.gap = len(spans) < (lastChoice+1)*(lastPrompt+1)
	return sum
}

// gatewayTokens returns the counts on the call's span, else on a twin, else in the provider's response.
func (c *Call) gatewayTokens() sighting.Tokens {
	if c.Report == nil {
		return sighting.Tokens{}
	}
	tokens := c.Report.Tokens
	for _, others := range [][]*sighting.Sighting{c.Twins, c.Children} {
		for _, other := range others {
			switch {
			case tokens.Total() == 0:
				tokens = other.Tokens
			case other.Tokens.Cached > 0 && other.Tokens.Input == tokens.Input+other.Tokens.Cached:
				// In Anthropic's terms, input leaves out what was cached.
				tokens.Input, tokens.Cached = other.Tokens.Input, other.Tokens.Cached
			case other.Role == attr.RoleCall || tokens.Input == other.Tokens.Input:
				tokens.Cached = max(tokens.Cached, other.Tokens.Cached)
				tokens.Reasoning = max(tokens.Reasoning, other.Tokens.Reasoning)
			}
		}
	}
	return tokens
}

// prompt is the input by which rule 3 knows the call.
func (c *Call) prompt() int64 {
	if len(c.Engines) == 0 {
		return c.gatewayTokens().Input
	}
	sum := tally(c.Engines)
	return sum.tokens.Input - sum.repeats
}

// usage applies the counting rules.
func (c *Call) usage() (sighting.Tokens, UsageSource) {
	if c.second || c.cacheHit() {
		return sighting.Tokens{}, UsageNone
	}
	gateway, engine := c.gatewayTokens(), tally(c.Engines)
	if engine.tokens.Total() == 0 {
		// A failure's prompt count is the gateway's guess at a prompt that may never have run.
		if gateway.Total() == 0 || (c.failed() && gateway.Output == 0) {
			return sighting.Tokens{}, UsageMissing
		}
		return gateway, UsageGateway
	}
	tokens, source := engine.tokens, UsageEngine
	tokens.Cached = max(tokens.Cached, engine.cachedBeside(gateway))
	if c.leavesOutCached(engine) {
		tokens.Cached = max(tokens.Cached, tokens.Input-gateway.Input)
	}
	tokens.Reasoning = max(tokens.Reasoning, gateway.Reasoning)
	if c.Report != nil && engine.fallsShortOf(gateway, c.Report.Stream) {
		tokens.Input = max(tokens.Input, gateway.Input+engine.repeats)
		tokens.Output = max(tokens.Output, gateway.Output)
		source = UsageGateway
	}
	return tokens, source
}

// mayLeaveOutCached reports whether the gateway's input can be only the uncached part. That of a stream can be a mere estimate.
func (c *Call) mayLeaveOutCached() bool {
	return c.Report != nil && c.Report.Messages && !c.Report.Stream && !c.failed()
}

func (c *Call) leavesOutCached(spans engineTally) bool {
	gateway := c.gatewayTokens()
	return c.mayLeaveOutCached() && gateway.Output > 0 && gateway.Output == spans.tokens.Output && gateway.Input < spans.tokens.Input-spans.repeats
}

// cachedBeside adds the first prompt's prefix-cache hit, which the gateway tells, to the prompts that were counted again.
// An older decode engine tells of the repeat itself, as all of the prompt or all but a token.
func (t engineTally) cachedBeside(gateway sighting.Tokens) int64 {
	if t.exact {
		return t.repeats
	}
	// Choices with numbered ids come from an engine that tells the hit of whichever ended last, in whole blocks.
	if prompt := t.tokens.Input - t.repeats; t.numberedChoices && prompt > 0 {
		if gateway.Cached > 0 && gateway.Cached >= prompt-engine.CacheBlock {
			return gateway.Cached * max(1, t.repeats/prompt)
		}
		return max(t.repeats, gateway.Cached)
	}
	if t.repeats > 0 && gateway.Cached >= t.tokens.Input-t.repeats-1 {
		return max(t.repeats, gateway.Cached)
	}
	return t.repeats + gateway.Cached
}

// fallsShortOf reports whether engine spans are evidently missing. A higher
// count alone is no evidence: LiteLLM estimates the tokens of streams.
func (t engineTally) fallsShortOf(gateway sighting.Tokens, stream bool) bool {
	if gateway.Input <= t.tokens.Input-t.repeats && gateway.Output <= t.tokens.Output {
		return false
	}
	const prefillOnlyOutput, estimateFactor = 1, 2
	return t.gap || (t.several && !stream) ||
		(t.several && gateway.Output >= estimateFactor*t.tokens.Output) ||
		(t.tokens.Output == prefillOnlyOutput && gateway.Output > estimateFactor*prefillOnlyOutput)
}
