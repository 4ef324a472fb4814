package match

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gputoll/gputoll/internal/model/engine"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// isEnginesID reports whether only an engine can have made the id. LiteLLM makes response ids too.
func isEnginesID(id string) bool {
	return (engine.NamesRequests(id) && !mayBeMadeUp(id)) || (engine.NumbersParts(id) && !strings.HasPrefix(id, engine.ResponsePrefix))
}

// mayBeMadeUp reports whether a chat id has a UUID's dashes, as LiteLLM's own do. So has an engine's when a router names the request.
func mayBeMadeUp(id string) bool {
	return len(id) == len(engine.ChatPrefix+"00000000-0000-0000-0000-000000000000") && strings.HasPrefix(id, engine.ChatPrefix) && strings.Count(id, "-") == 5
}

// noIndex stands for an index that an id does not have.
const noIndex = -1

// engineID is an engine's request id taken apart: [choice_]base[-prompt].
type engineID struct {
	full string
	// prompt is the id without its choice prefix, and base is prompt without its suffix.
	prompt, base             string
	choiceIndex, promptIndex int
}

func parseEngineID(full string) engineID {
	id := engineID{full: full, prompt: full, choiceIndex: noIndex, promptIndex: noIndex}
	if digits, rest, found := strings.Cut(full, "_"); found && rest != "" {
		if id.choiceIndex = parseIndex(digits); id.choiceIndex != noIndex {
			id.prompt = rest
		}
	}
	id.base = id.prompt
	if at := strings.LastIndexAny(id.prompt, "-_"); at > 0 {
		if id.promptIndex = parseIndex(id.prompt[at+1:]); id.promptIndex != noIndex {
			id.base = id.prompt[:at]
		}
	}
	return id
}

func parseIndex(digits string) int {
	const maxDigits = 6
	if digits == "" || len(digits) > maxDigits || strings.Trim(digits, "0123456789") != "" {
		return noIndex
	}
	index, _ := strconv.Atoi(digits)
	return index
}

// candidates are the response ids that this id may stand for, best first. The
// exact id leads because a client's own id can end in digits too.
func (id engineID) candidates(buffer *[3]string) []string {
	if id.full == "" {
		return nil
	}
	if id.promptIndex != noIndex && engine.NumbersParts(id.prompt) {
		*buffer = [...]string{id.base, id.prompt, id.full}
	} else {
		*buffer = [...]string{id.full, id.prompt, id.base}
	}
	return slices.Compact(buffer[:])
}

// likelyBase is the response id by the id's form alone, for when no call confirms a candidate.
func (id engineID) likelyBase() string {
	if engine.NumbersParts(id.prompt) {
		return id.base
	}
	return id.prompt
}

// isUnrelatedPart reports whether a span can be one of several of a call although its id does not say so:
// a choice, the request that fills the cache for the choices, or one text of a batch of embeddings.
func isUnrelatedPart(span *sighting.Sighting) bool {
	return (span.Choices > 1 || span.Tokens.Output == 0) && engine.HasUnrelatedChoices(string(span.Source))
}

// isPart reports whether the span can be one of several prompts, turns or choices that only their call has the sum of.
func isPart(span *sighting.Sighting) bool {
	id := parseEngineID(span.ResponseID)
	return (id.promptIndex != noIndex && engine.NumbersParts(id.prompt)) || isUnrelatedPart(span)
}

// leadsToAllSpans reports whether a call with the id has no engine span that lacks it.
func leadsToAllSpans(id string) bool { return isEnginesID(id) && !engine.MayHaveUnrelatedChoices(id) }
