package doctor

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"

	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/model/sampling"
)

// marker names the probe so that the sampler's baseline keeps it. The sampler goes by the session where
// LiteLLM reports one and else by the trace id, so both are chosen.
type marker struct {
	traceID, session string
}

// newMarker aims below every baseline but 0, since the key's team is not yet known.
func newMarker(cfg *config.Config) marker {
	lowest := 1.0
	if cfg.Sampling.Baseline > 0 {
		lowest = cfg.Sampling.Baseline
	}
	for _, baseline := range cfg.SamplingPolicy().Teams {
		if baseline > 0 {
			lowest = min(lowest, baseline)
		}
	}
	return marker{
		traceID: hex.EncodeToString(keyBelow(lowest, func(_, id []byte) []byte { return id })),
		session: string(keyBelow(lowest, func(buffer, id []byte) []byte { return hex.AppendEncode(append(buffer, "gputoll-doctor-"...), id) })),
	}
}

// keyBelow spells random ids until one lies below the baseline. After about a second it gives up and returns the last.
func keyBelow(baseline float64, spell func(buffer, id []byte) []byte) (key []byte) {
	const maxTries = 1 << 24
	id, buffer := make([]byte, 16), make([]byte, 0, 64)
	_, _ = rand.Read(id) // never fails
	for try := range uint32(maxTries) {
		binary.BigEndian.PutUint32(id, try)
		if key = spell(buffer, id); sampling.Position(key) < baseline {
			break
		}
	}
	return key
}

// kept reports whether the baseline keeps a call with this session and trace id.
func kept(cfg *config.Config, team, session, traceID string) bool {
	key := []byte(session)
	if session == "" {
		key, _ = hex.DecodeString(traceID) // the ledger wrote it
	}
	return sampling.Position(key) < baselineOf(cfg, team)
}

func baselineOf(cfg *config.Config, team string) float64 {
	if own := cfg.Teams[team].Baseline; own != nil {
		return *own
	}
	return cfg.Sampling.Baseline
}
