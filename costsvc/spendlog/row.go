// Package spendlog reads LiteLLM's spend logs as a second source of sightings. docs/coverage.md#litellms-spend-logs describes it.
package spendlog

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/calltype"
	"github.com/gputoll/gputoll/internal/model/engine"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Row is what gputoll reads of one row of "LiteLLM_SpendLogs". What a version of LiteLLM lacks stays zero.
type Row struct {
	RequestID, CallType            string
	Start, End                     time.Time
	CompletionStart                *time.Time
	Spend                          float64
	PromptTokens, CompletionTokens int64

	Status, CacheHit            string
	Model, ModelGroup, Provider string
	Team, Key, User, EndUser    string
	Organization, APIBase       string
	SessionID, CallID           string
	// Tags is JSON.
	Tags string

	// These come from metadata, where a value can have any type.
	TeamAlias, KeyAlias, ResponseID, ErrorClass   string
	CachedTokens, UncachedTokens, ReasoningTokens string
}

// Sightings converts the rows that are model calls.
func Sightings(rows []Row) []*sighting.Sighting {
	sightings := make([]*sighting.Sighting, 0, len(rows))
	for i := range rows {
		if calltype.Of(rows[i].CallType) != calltype.None {
			sightings = append(sightings, rows[i].sighting())
		}
	}
	return sightings
}

func (r *Row) sighting() *sighting.Sighting {
	id, _ := calltype.CutCacheHit(r.RequestID)
	provider, model := r.splitModel()
	s := &sighting.Sighting{
		ID: sighting.RowID(r.RequestID, r.Start, r.End), Role: attr.RoleCall, Source: sighting.SourceSpendLog, Work: calltype.Of(r.CallType),
		Failed: r.Status == "failure", ErrorType: sighting.Clip(r.ErrorClass), CacheHit: strings.EqualFold(r.CacheHit, "true"),
		ResponseID: sighting.Clip(cmp.Or(r.ResponseID, id)), CallID: sighting.Clip(r.CallID), LiteLLMTraceID: sighting.Clip(r.SessionID),
		Model: sighting.Clip(model), PublicModel: sighting.Clip(r.ModelGroup), Provider: sighting.Clip(provider),
		Endpoint: sighting.Clip(string(engine.ParseAddress(r.APIBase))),
		Caller:   r.caller(), GatewayCost: sighting.NanoUSDOf(r.Spend), GatewayZero: r.Spend == 0,
		Tokens: sighting.Tokens{Input: r.PromptTokens, Output: r.CompletionTokens, Cached: count(r.CachedTokens), Reasoning: count(r.ReasoningTokens)},
	}
	// In Anthropic's terms, which the proxy keeps for a call that it translated, input leaves out what was cached.
	if s.Messages = calltype.IsMessages(r.CallType); s.Messages && r.UncachedTokens != "" && count(r.UncachedTokens) == r.PromptTokens {
		s.Tokens.Input += s.Tokens.Cached
	}
	if s.PublicModel == s.Model || r.ModelGroup == r.Model {
		s.PublicModel = ""
	}
	// Without a response id from the provider, LiteLLM keys the row by its call id.
	if s.CallID == "" && (s.Failed || strings.HasSuffix(r.CallType, "embedding")) {
		s.CallID = sighting.Clip(id)
	}
	// For a call that is no stream, the completion starts when it ends.
	if first := r.CompletionStart; first != nil && first.After(r.Start) && first.Before(r.End) && !s.Failed {
		s.Stream, s.Timings.FirstToken = true, first.Sub(r.Start)
	}
	if !s.Tokens.Plausible() {
		s.Tokens, s.SetAside = sighting.Tokens{}, sighting.FaultTokens
	}
	s.Mask()
	return s
}

// splitModel returns the model as spans name it, without the provider in front.
func (r *Row) splitModel() (provider, model string) {
	if model, found := strings.CutPrefix(r.Model, r.Provider+"/"); found && r.Provider != "" {
		return r.Provider, model
	}
	// Older versions have no column for the provider. These are the ones that lead to an engine.
	if provider, model, found := strings.Cut(r.Model, "/"); found && r.Provider == "" && (engine.IsProvider(provider) || provider == "openai") {
		return provider, model
	}
	return r.Provider, r.Model
}

func (r *Row) caller() sighting.Caller {
	c := sighting.Caller{
		Organization: sighting.Clip(r.Organization), Team: sighting.Clip(r.Team), TeamAlias: sighting.Clip(r.TeamAlias), KeyAlias: sighting.Clip(r.KeyAlias),
		Key: sighting.HashedKey(r.Key), KeyOwner: sighting.Clip(r.User), EndUser: sighting.Clip(r.EndUser),
	}
	var tags []string
	_ = json.Unmarshal([]byte(r.Tags), &tags) // what is no list of texts is no tag
	c.Tags = sighting.CleanTags(slices.DeleteFunc(tags, calltype.IsAutomaticTag))
	return c
}

// count reads a token count. What is no number was not reported.
func count(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
