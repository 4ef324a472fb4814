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

// Gather resolves the sightings at hand, and asks for more until none turn up.
func (s Search) Gather(atHand []*sighting.Sighting) (Result, error) {
	// A call's longest chain is engine, child, call, children, engines, rival calls.
	const longestChain = 6
	// found has the round in which each sighting was.
	found := make(map[sighting.ID]int)
	inChain := func(one *sighting.Sighting) bool { round, is := found[one.ID]; return is && round < longestChain }
	var asked map[uint64]bool
	all := distinct(atHand)
	for round := 0; ; round++ {
		result := resolve(all)
		wants := s.wants(result, inChain)
		if round > 0 {
			wants = slices.DeleteFunc(wants, func(w Want) bool { return asked[w.hash()] })
		}
		more, unfinished, err := s.Find(wants)
		if err != nil {
			return Result{}, err
		}
		more = slices.DeleteFunc(more, func(one *sighting.Sighting) bool { _, is := found[one.ID]; return is })
		if len(more)+len(unfinished) == 0 {
			return result, nil
		}
		for _, one := range more {
			found[one.ID] = round
		}
		if all = merge(all, more); round == 0 {
			asked = make(map[uint64]bool, len(wants))
		}
		for _, w := range wants {
			asked[w.hash()] = true
		}
		for _, w := range unfinished {
			delete(asked, w.hash())
		}
	}
}

var wantSeed = maphash.MakeSeed()

// hash stands for a want in a quarter of its room.
func (w Want) hash() uint64 { return maphash.Comparable(wantSeed, w) }

func (s Search) wants(r Result, inChain func(*sighting.Sighting) bool) []Want {
	list := wantList{served: servedCallsOf(r.Calls), fresh: s.Fresh}
	followed := slices.DeleteFunc(slices.Clone(r.Calls), func(c *Call) bool {
		// A call that was only found, and that ended with its own engine span, leads nowhere.
		return !c.Has(s.Matters) && (!c.Has(inChain) || (c.endsWithEngine() && !c.Report.Failed))
	})
	const usual = 6 // a call with its children and an engine span
	list.wants = make([]Want, 0, usual*len(followed))
	for _, call := range followed {
		// Under an id that recurs, a call without an engine span would lead on to the next one, and contends for nothing.
		if len(call.Engines) == 0 && list.served.hasAny(call.ids) && !call.Has(s.Matters) {
			list.addChildren(call)
		} else {
			list.addCall(call)
		}
	}
	if len(r.Orphans) > 0 {
		list.addOrphans(r.Orphans, func(one *sighting.Sighting) bool { return s.Matters(one) || inChain(one) })
	}
	return list.wants
}
