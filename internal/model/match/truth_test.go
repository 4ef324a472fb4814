package match_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/traffictest"
)

const truthSeeds = 200

func TestWithAllSpansEveryTeamHasItsTrueTokens(t *testing.T) {
	for seed := range uint64(truthSeeds) {
		traffic := traffictest.Generate(rand.New(rand.NewPCG(seed, 1)), 60, 3*time.Minute)
		got := tokensOf(counted(traffic.Sightings))
		for team, want := range traffic.Truth {
			if want == got[team] {
				delete(got, team)
				delete(traffic.Truth, team)
			}
		}
		require.Equal(t, byTeam(traffic.Truth), got, "seed %d", seed)
	}
}

func TestWithSpansLostTheTokensNeverExceedTheTruth(t *testing.T) {
	for seed := range uint64(10 * truthSeeds) {
		random := rand.New(rand.NewPCG(seed, 2))
		// Few requests, so that one's shortfall cannot hide another's excess.
		traffic := traffictest.Generate(random, 1+random.IntN(6), 20*time.Second)
		loss := random.Float64() / 2
		var excess sighting.Tokens
		for _, r := range counted(slices.DeleteFunc(traffic.Sightings, func(*sighting.Sighting) bool { return random.Float64() < loss })) {
			excess.Add(r.Tokens, 1)
		}
		for _, tokens := range traffic.Truth {
			excess.Add(tokens, -1)
		}
		require.LessOrEqual(t, max(excess.Input, excess.Output), int64(0), "seed %d: %v", seed, traffic.Truth)
	}
}
