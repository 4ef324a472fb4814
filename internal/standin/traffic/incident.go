package traffic

import (
	"cmp"
	"slices"
	"time"
)

// Kind is what goes wrong.
type Kind int

// The kinds, as they are at strength 1.
const (
	// SlowReplica makes each step of a replica take three times as long.
	SlowReplica Kind = iota + 1
	// LongPrompts has a team send 45 more prompts a minute, of about 30,000 tokens. They fill over half of Large's time, and all of it from strength 2.
	LongPrompts
	// ColdCache makes a team's prompts miss the prefix cache. A strength below 1 is the share that miss.
	ColdCache
	// LoopingAgent is one run under LoopingKey that does not end, with a context that grows to the limit. The strength divides its pauses and answers.
	LoopingAgent
	// SilentReplica serves and sends no spans. A strength below 1 is the share that are lost.
	SilentReplica
)

// LoopingKey is the alias of the key, one of Coding's, whose agent loops, and LoopingSession that run's session.
const (
	LoopingKey     = "coding-ci"
	LoopingSession = "fix-build-loop"
)

// Incident lasts from From until To.
type Incident struct {
	Kind     Kind
	From, To time.Time
	// Strength scales what the kind describes. Zero means 1.
	Strength float64
	// Target is a replica or a team. Empty means that of Culprit.
	Target string
}

// Culprit is the replica or the team that is the incident's true cause.
func (i Incident) Culprit() string {
	return cmp.Or(i.Target, map[Kind]string{
		SlowReplica: Large.Replica(1), LongPrompts: Documents, ColdCache: Coding, LoopingAgent: Coding, SilentReplica: Large.Replica(2),
	}[i.Kind])
}

// strength is that of an incident on the target at a moment, and 0 without one.
func (s *simulation) strength(kind Kind, target string, seconds float64) float64 {
	for _, i := range s.Incidents {
		if i.Kind == kind && i.Target == target && seconds >= s.seconds(i.From) && seconds < s.seconds(i.To) {
			return i.Strength
		}
	}
	return 0
}

// addLoad starts the requests of an incident that has its own.
func (s *simulation) addLoad(i Incident) {
	from, to, random := s.seconds(i.From), s.seconds(i.To), s.random("incident"+i.Target, i.From.Unix())
	switch i.Kind {
	case LongPrompts:
		burst := workloadOf(func(w *workload) bool { return w.team.id == i.Target })
		burst.prefix, burst.fresh, burst.output, burst.turns = 0, about(30_000, 0.3), about(200, 0.4), about(0, 0)
		gap := 60 / (45 * i.Strength)
		for now := from + gap*random.ExpFloat64(); now < to; now += gap * random.ExpFloat64() {
			s.begin(s.conversation(burst, random.Uint64()), now)
		}
	case LoopingAgent:
		loop := workloadOf(func(w *workload) bool { return w.key == LoopingKey })
		loop.output, loop.pause = about(100/i.Strength, 0.2), 0.5/i.Strength
		c := s.conversation(loop, random.Uint64())
		c.caller.Session, c.turns, c.until = LoopingSession, 1<<30, to
		s.begin(c, from)
	}
}

// workloadOf returns a copy of the first that fits, and panics without one.
func workloadOf(fits func(*workload) bool) *workload {
	return new(*workloads[slices.IndexFunc(workloads, fits)])
}
