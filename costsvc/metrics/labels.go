package metrics

import (
	"cmp"
	"strings"
	"time"

	"github.com/gputoll/gputoll/internal/model/match"
)

const (
	maxTeams  = 200
	maxModels = 50
	// maxUsageKeys bounds the combinations of team, model and pool, each of which has up to eight series.
	maxUsageKeys = 2000
	// maxReplicas bounds the combinations of model and replica. One that has served nothing for replicaIdle gives up its place.
	maxReplicas = 200
	replicaIdle = time.Hour

	// other stands for the values past a limit.
	other = "other"
	// none stands for an empty value, which Prometheus takes for a missing label.
	none = "none"
)

// names gives a label value of their own to the first few names that ask.
type names struct {
	limit int
	known map[string]bool
}

func newNames(limit int) *names { return &names{limit: limit, known: make(map[string]bool)} }

// label returns the name's value, and takes no place for a new one.
func (n *names) label(name string) string {
	switch name = validText(name); {
	case name == "":
		return none
	case n.known[name]:
		return name
	default:
		return other
	}
}

// admit is label for a name that deserves a place.
func (n *names) admit(name string) string {
	if name != "" && len(n.known) < n.limit {
		// A decoded name shares its memory with a whole bucket of requests.
		n.known[strings.Clone(validText(name))] = true
	}
	return strings.Clone(n.label(name))
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// team returns a team's label and remembers its latest alias.
func (e *Exporter) team(id, alias string) string {
	label := e.teams.admit(id)
	if label == other || label == none {
		alias = ""
	}
	e.aliases[label] = cmp.Or(strings.Clone(validText(alias)), e.aliases[label], label)
	return label
}

// model returns a request's label. A failed call carries whatever name the client sent, so it earns no place.
func (e *Exporter) model(r *match.Request) string {
	name := cmp.Or(r.Model, r.PublicModel)
	if r.Status == match.StatusFailed && !r.Served {
		return strings.Clone(e.models.label(name))
	}
	return e.models.admit(name)
}
