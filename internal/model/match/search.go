package match

import (
	"hash/maphash"
	"slices"

	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Finder returns the sightings that the wants ask for, and may return more. For a want with Around it may
// stop early and report the want as unfinished, provided that it goes further each time that it is asked.
type Finder func(wants []Want) (found []*sighting.Sighting, unfinished []Want, err error)

// AllAtOnce is the Finder of a function that never stops early.
func AllAtOnce(find func([]Want) ([]*sighting.Sighting, error)) Finder {
	return func(wants []Want) ([]*sighting.Sighting, []Want, error) {
		found, err := find(wants)
		return found, nil, err
	}
}

// Search resolves some sightings together with all others that bear on them.
type Search struct {
	// Matters tells the sightings whose calls must come out right.
	Matters func(*sighting.Sighting) bool
	// Fresh tells those that are new. The calls that they change are found too.
	Fresh func(*sighting.Sighting) bool
	Find  Finder
}

// longestChain is in rounds. A call's is engine, child, call, children, engines, rival calls, and each can wait a round for its wide wants.
const longestChain = 12

// gathering is a Search under way.
type gathering struct {
	Search
	// found has the round in which each sighting was.
	found map[sighting.ID]int
	asked map[uint64]bool
	// open is what is resolved anew when more is found: all but the paired calls, which are most.
	open   Result
	paired []pairedCall
}

// pairedCall is set aside until a sighting with a key that it wants turns up.
type pairedCall struct {
	*Call
	wants []Want
}

// Gather resolves the sightings at hand, and asks for more until none turn up.
func (s Search) Gather(atHand []*sighting.Sighting) (Result, error) {
	g := gathering{Search: s, found: make(map[sighting.ID]int), asked: make(map[uint64]bool), open: Resolve(atHand)}
	// A row can go to a paired call with which it shares no key.
	mayPair := !slices.ContainsFunc(atHand, (*sighting.Sighting).IsRow)
	for round := 0; ; round++ {
		wants, waiting := g.wants(mayPair && round == 0)
		more, unfinished, err := s.Find(wants)
		if err != nil {
			return Result{}, err
		}
		more = slices.DeleteFunc(more, g.wasFound)
		if len(more)+len(unfinished) == 0 && !waiting {
			return g.result(), nil
		}
		for _, one := range more {
			g.found[one.ID] = round
		}
		for _, w := range unfinished {
			delete(g.asked, w.hash())
		}
		for more = append(more, g.reopen(unfinished)...); len(more) > 0; more = g.reopen(nil) {
			g.open = Resolve(append(more, g.open.Sightings()...))
		}
	}
}

func (g *gathering) wasFound(s *sighting.Sighting) bool { _, is := g.found[s.ID]; return is }

func (g *gathering) inChain(s *sighting.Sighting) bool {
	round, is := g.found[s.ID]
	return is && round < longestChain
}

func (g *gathering) result() Result {
	calls := make([]*Call, 0, len(g.paired)+len(g.open.Calls))
	for _, call := range g.paired {
		calls = append(calls, call.Call)
	}
	return Result{append(calls, g.open.Calls...), g.open.Orphans}
}

// reopen returns the sightings of the paired calls that what was found bears on, or whose wants are unfinished.
func (g *gathering) reopen(unfinished []Want) (sightings []*sighting.Sighting) {
	if len(g.paired) == 0 {
		return nil
	}
	touched := Result{Orphans: slices.DeleteFunc(slices.Clone(g.open.Orphans), func(s *sighting.Sighting) bool { return !g.wasFound(s) })}
	touched.Calls = slices.DeleteFunc(slices.Clone(g.open.Calls), func(c *Call) bool { return !c.Has(g.wasFound) })
	var list []Key
	for _, s := range touched.Sightings() {
		list = AppendLocalKeys(AppendKeys(list, s), s)
	}
	for _, w := range unfinished {
		list = append(list, w.Key)
	}
	keys := NewKeySet(list)
	g.paired = slices.DeleteFunc(g.paired, func(call pairedCall) bool {
		reopened := slices.ContainsFunc(call.wants, func(w Want) bool { return keys.Has(w.Key) })
		if reopened {
			sightings = call.appendSightings(sightings)
		}
		return reopened
	})
	return sightings
}

var wantSeed = maphash.MakeSeed()

// hash stands for a want in a quarter of its room.
func (w Want) hash() uint64 { return maphash.Comparable(wantSeed, w) }

func (g *gathering) isNew(w Want) bool { return !g.asked[w.hash()] }

// leadsOn is false for a call that was only found, and that ended with its own engine span.
func (g *gathering) leadsOn(c *Call) bool {
	return c.Has(g.Matters) || ((!c.endsWithEngine() || c.Report.Failed) && c.Has(g.inChain))
}

// wants returns those that have not been asked. A call's wide wants wait until its others are answered, which mostly makes them needless.
func (g *gathering) wants(setAside bool) (wants []Want, waiting bool) {
	const usual = 7 // a call with its children and an engine span
	list := wantList{served: servedCallsOf(g.open.Calls, g.Fresh), fresh: g.Fresh}
	if setAside {
		mattering := 0
		for _, call := range g.open.Calls {
			if call.Has(g.Matters) {
				mattering++
			}
		}
		wants = make([]Want, 0, usual*mattering)
	}
	g.open.Calls = slices.DeleteFunc(g.open.Calls, func(call *Call) (paired bool) {
		paired = setAside && call.IsPaired() && !call.Report.Failed && len(call.storedIDs()) == 0
		if !g.leadsOn(call) {
			if paired {
				g.paired = append(g.paired, pairedCall{Call: call})
			}
			return paired
		}
		from := len(list.wants)
		// Under an id that recurs, a call without an engine span would lead on to the next one, and contends for nothing.
		if list.wide = list.wide[:0]; len(call.Engines) == 0 && list.served.hasAny(call.ids) && !call.Has(g.Matters) {
			list.addChildren(call)
		} else {
			list.addCall(call)
		}
		switch own := list.wants[from:]; {
		case len(list.wide) > 0 && slices.ContainsFunc(own, g.isNew):
			waiting = true
		case len(list.wide) > 0:
			list.wants = append(list.wants, list.wide...)
		case paired:
			wants, list.wants = append(wants, own...), list.wants[:from]
			g.paired = append(g.paired, pairedCall{call, wants[len(wants)-len(own):]})
			return true
		}
		return false
	})
	if len(g.open.Orphans) > 0 {
		list.addOrphans(g.open.Orphans, func(one *sighting.Sighting) bool { return g.Matters(one) || g.inChain(one) })
	}
	for _, w := range list.wants {
		if g.isNew(w) {
			wants, g.asked[w.hash()] = append(wants, w), true
		}
	}
	return wants, waiting
}
