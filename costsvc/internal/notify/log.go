package notify

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// Log is the last thing that one receiver was told of each alert, by key. Replicas merge their copies, in any order.
type Log map[string]entry

type entry struct {
	Alert
	// Version rises with each message about the alert, so that no clocks are compared.
	Version int `json:"version"`
}

// Record notes a message that was accepted.
func (l Log) Record(message Message) {
	for _, a := range message.News {
		l[a.Key] = entry{a, l[a.Key].Version + 1}
	}
}

// Encode returns a JSON array, which readers of saved alerts pass over.
func (l Log) Encode() ([]byte, error) { return json.Marshal(l.sorted()) }

func (l Log) sorted() []entry {
	return slices.SortedFunc(maps.Values(l), func(a, b entry) int { return cmp.Compare(a.Key, b.Key) })
}

// Merge takes what is newer in an encoded copy. One that cannot be read adds nothing.
func (l Log) Merge(encoded []byte) {
	var entries []entry
	if json.Unmarshal(encoded, &entries) != nil {
		return
	}
	for _, e := range entries {
		if e.Version > l[e.Key].Version {
			l[e.Key] = e
		}
	}
}

// Expire forgets the alerts that ended before a time.
func (l Log) Expire(before time.Time) {
	maps.DeleteFunc(l, func(_ string, e entry) bool { return !e.firing() && e.Ended.Before(before) })
}

// Untold returns a message for each name of which the receiver lacks news. An alert that is pending again has not ended.
func (l Log) Untold(firing []Alert, pending map[string]bool, now time.Time) map[string]Message {
	groups, active := make(map[string]Message), make(map[string]bool)
	add := func(a Alert, isNews bool) {
		group := groups[a.Name]
		if isNews {
			group.News = append(group.News, a)
		} else {
			group.Ongoing = append(group.Ongoing, a)
		}
		groups[a.Name] = group
	}
	for _, a := range firing {
		told, known := l[a.Key]
		if active[a.Key] = true; known && told.firing() {
			a.Labels = told.Labels // a webhook knows it by these, also after alerts.labels has changed
		}
		add(a, !known || !told.firing())
	}
	for _, told := range l.sorted() {
		if told.firing() && !active[told.Key] {
			if !pending[told.Key] {
				told.Ended = now
			}
			add(told.Alert, !told.firing())
		}
	}
	maps.DeleteFunc(groups, func(_ string, group Message) bool { return len(group.News) == 0 })
	return groups
}
