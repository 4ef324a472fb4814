package match

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/internal/model/calltype"
	"github.com/gputoll/gputoll/internal/model/engine"
)

// These are the rules for results that are stored and fetched again: responses and batches.

// isWrapped reports whether LiteLLM has put a stored result's id inside one of its own. No provider's is this long.
func isWrapped(id string) bool { return len(id) > 80 && strings.HasPrefix(id, engine.ResponsePrefix) }

// unwrap returns the provider's id, or "" when the id is not wrapped or is encrypted too.
func unwrap(id string) string {
	if !isWrapped(id) {
		return ""
	}
	text, _ := base64.StdEncoding.DecodeString(id[len(engine.ResponsePrefix):]) // what cannot be decoded has no such field
	_, inner, _ := strings.Cut(string(text), ";response_id:")
	return inner
}

func (c *Call) isRead() bool { return c.Report != nil && c.Report.Work == calltype.Reads }

// storedIDs are those under which the call's result can be fetched.
func (c *Call) storedIDs() (ids []string) {
	for _, id := range c.ids {
		if !isWrapped(id) && (c.isRead() || strings.HasPrefix(id, engine.ResponsePrefix)) {
			ids = append(ids, id)
		}
	}
	return ids
}

// markReads lets a fetch count only if it is the first report of its result's usage. calls include the engine spans that stand alone.
func markReads(calls []*Call) {
	if !slices.ContainsFunc(calls, (*Call).isRead) {
		return
	}
	reported := make(map[string][]*Call)
	for _, call := range calls {
		if len(call.Engines) > 0 || call.gatewayTokens().Total() > 0 {
			for _, id := range call.storedIDs() {
				reported[id] = append(reported[id], call)
			}
		}
	}
	indexes := make(map[string]byEnd, len(reported))
	for id, reports := range reported {
		slices.SortStableFunc(reports, func(a, b *Call) int { return int(a.end - b.end) })
		indexes[id] = byEnd{calls: reports}
	}
	for _, call := range calls {
		if !call.isRead() {
			continue
		}
		// Without an id that the other reports would have, there is no telling that it is the first.
		ids := call.storedIDs()
		call.second = len(ids) == 0 || call.gatewayTokens().Total() == 0 || slices.ContainsFunc(ids, func(id string) bool {
			others := indexes[id].between(call.end-cacheLifetime, call.end+Near)
			return (len(others) > 0 && others[0] != call) || slices.ContainsFunc(others, func(other *Call) bool { return !other.isRead() })
		})
	}
}

// addStored asks for the earlier reports of a fetch that counts, and for the later fetches of a new report.
func (l *wantList) addStored(c *Call) {
	for _, id := range c.storedIDs() {
		if c.isRead() && !c.second {
			for _, salt := range []Key{saltCallID, saltEngineID} {
				l.wants = append(l.wants, Want{idKey(salt, id), c.end - cacheLifetime, c.end + Near, c.end, salt == saltEngineID})
			}
		}
		if c.Has(l.fresh) {
			l.add(idKey(saltCallID, id), c.end-Near, c.end+cacheLifetime)
		}
	}
}
