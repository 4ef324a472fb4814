package match_test

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/samples"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

// corpus is the sightings of every recording and every matching case.
func corpus(t *testing.T) map[string][]*sighting.Sighting {
	sets := make(map[string][]*sighting.Sighting)
	for name, test := range matchingCases {
		sets[name] = sightingsOf(test.spans)
	}
	for _, recording := range samples.Recordings(t) {
		// Adding a batch's 256 spans one at a time takes minutes.
		if !strings.HasSuffix(recording.Name, "redacted-embeddings") {
			sets[recording.Name] = sighted(t, spantest.Joined(recording))
		}
	}
	for _, name := range []string{"response-read-twice", "key-and-request-tags", "two-gateways", "transcription"} {
		sets[name] = sighted(t, samples.Case(t, name))
	}
	return sets
}

func byID(calls []*match.Call) map[sighting.Ref]*match.Request {
	requests := make(map[sighting.Ref]*match.Request)
	for _, c := range calls {
		requests[c.Request().Ref] = c.Request()
	}
	return requests
}

func shuffled(all []*sighting.Sighting, seed uint64) []*sighting.Sighting {
	all = slices.Clone(all)
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}

func TestOrderAndRepeatsDoNotMatter(t *testing.T) {
	for name, all := range corpus(t) {
		want := byID(match.Resolve(all).Calls)
		for seed := range uint64(20) {
			repeated := slices.Concat(all, shuffled(all, seed)[:len(all)/2])
			require.Equal(t, want, byID(match.Resolve(shuffled(repeated, seed)).Calls), "%s, seed %d", name, seed)
		}
	}
}

// store finds exactly what the wants ask for, and has at hand what lies near, as the ledger does.
type store []*sighting.Sighting

func (st store) find(wants []match.Want) ([]*sighting.Sighting, error) {
	return slices.DeleteFunc(slices.Clone(st), func(s *sighting.Sighting) bool {
		keys := match.AppendIndexedKeys(nil, s)
		return !slices.ContainsFunc(wants, func(w match.Want) bool { return s.End >= w.From && s.End <= w.To && slices.Contains(keys, w.Key) })
	}), nil
}

func second(at int64) int64 { return at / int64(time.Second) }

// derive resolves one second, and returns the result and the calls that ended in it.
func (st store) derive(t *testing.T, at int64, fresh func(*sighting.Sighting) bool) (match.Result, []*match.Call) {
	within := func(s *sighting.Sighting, slack int64) bool {
		return second(s.End-slack) <= at && at <= second(s.End+slack)
	}
	atHand := slices.DeleteFunc(slices.Clone(st), func(s *sighting.Sighting) bool { return !within(s, 2*match.Near) })
	result, err := match.Search{Matters: func(s *sighting.Sighting) bool { return within(s, match.Near) }, Fresh: fresh, Find: match.AllAtOnce(st.find)}.Gather(atHand)
	require.NoError(t, err)
	return result, slices.DeleteFunc(slices.Clone(result.Calls), func(c *match.Call) bool { return second(c.End()) != at })
}

func TestOneSightingAtATimeGivesTheSameRequests(t *testing.T) {
	for name, all := range corpus(t) {
		want := byID(match.Resolve(all).Calls)
		for seed := range uint64(3) {
			var stored store
			calls := make(map[int64][]*match.Call)
			for _, next := range shuffled(all, seed) {
				stored = append(stored, next)
				var result match.Result
				fresh := func(s *sighting.Sighting) bool { return s.ID == next.ID }
				result, calls[second(next.End)] = stored.derive(t, second(next.End), fresh)
				before, after := byID(match.Resolve(slices.DeleteFunc(result.Sightings(), fresh)).Calls), byID(result.Calls)
				for _, r := range slices.Concat(slices.Collect(maps.Values(before)), slices.Collect(maps.Values(after))) {
					if !reflect.DeepEqual(before[r.Ref], after[r.Ref]) {
						_, calls[second(r.End)] = stored.derive(t, second(r.End), func(*sighting.Sighting) bool { return false })
					}
				}
			}
			require.Equal(t, want, byID(slices.Concat(slices.Collect(maps.Values(calls))...)), "%s, seed %d", name, seed)
		}
	}
}

func TestEngineSpanReachesAnEarlierCallThroughItsChild(t *testing.T) {
	atHand := sightingsOf(spans{
		engine(20, "chatcmpl-a").Later(time.Minute), failed.Child(11, attr.RoleRaw).Later(time.Minute).With(attrs{attr.ResponseID: "chatcmpl-a"}),
	})
	isEngine := func(s *sighting.Sighting) bool { return s == atHand[0] }
	result, err := match.Search{Matters: isEngine, Fresh: isEngine, Find: match.AllAtOnce(store{failed.Sighting()}.find)}.Gather(atHand)
	require.NoError(t, err)
	assert.Equal(t, []string{"[10 11 20]response_id"}, outline(result.Calls))
}
