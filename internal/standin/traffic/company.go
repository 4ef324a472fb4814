package traffic

import (
	"fmt"
	"math"
	"time"

	"github.com/gputoll/gputoll/internal/standin/fleet"
)

// The teams. Support, Documents, Research and Marketing share Large, so that one's burst delays the others.
const (
	Support    = "sim-support"
	Documents  = "sim-documents"
	Research   = "sim-research"
	Marketing  = "sim-marketing"
	Coding     = "sim-coding"
	Review     = "sim-review"
	Moderation = "sim-moderation"
	Legal      = "sim-legal"
)

// The organizations.
const (
	Retail      = "sim-retail"
	Engineering = "sim-engineering"
	Corporate   = "sim-corporate"
)

// Deployment is one model on its replicas.
type Deployment struct {
	// Name is the engines' service name and the pool's.
	Name, Model, PublicModel string
	Replicas                 int
	engine                   fleet.Engine
}

// The deployments.
var (
	Large = &Deployment{"sim-large", "sim/chat-70b", "chat", 3, fleet.Mixed70B().Engine}
	Coder = &Deployment{"sim-coder", "sim/coder-70b", "code", 2, fleet.Mixed70B().Engine}
	Small = &Deployment{"sim-small", "sim/chat-8b", "chat-mini", 1, fleet.Short8B().Engine}
)

// Replica names an instance, from 0. The gateway calls it at that host.
func (d *Deployment) Replica(n int) string { return fmt.Sprint(d.Name, "-", n) }

// Pools is a configuration that prices the deployments.
const Pools = `
pools:
  - {name: sim-large, from: 2020-01-01, gpus: 6, cost_per_gpu_hour: 2.40, models: [sim/chat-70b], services: [sim-large], price_per_million: {input: 0.20, cached_input: 0.02, output: 1.00}}
  - {name: sim-coder, from: 2020-01-01, gpus: 4, cost_per_gpu_hour: 2.40, models: [sim/coder-70b], services: [sim-coder], price_per_million: {input: 0.20, cached_input: 0.02, output: 1.00}}
  - {name: sim-small, from: 2020-01-01, gpus: 1, cost_per_gpu_hour: 0.80, models: [sim/chat-8b], services: [sim-small], price_per_million: {input: 0.03, cached_input: 0.003, output: 0.15}}
`

type team struct{ id, alias, organization string }

var (
	support    = team{Support, "Customer support", Retail}
	marketing  = team{Marketing, "Marketing", Retail}
	moderation = team{Moderation, "Moderation", Retail}
	coding     = team{Coding, "Coding agents", Engineering}
	review     = team{Review, "Code review", Engineering}
	research   = team{Research, "Research", Engineering}
	documents  = team{Documents, "Document intake", Corporate}
	legal      = team{Legal, "Legal", Corporate}
)

// rhythm has the busiest hour of the day, and what remains of the load twelve hours later and at the weekend.
type rhythm struct{ peak, night, weekend float64 }

var (
	office     = rhythm{13, 0.05, 0.15}
	customers  = rhythm{15, 0.2, 0.6}
	allTheTime = rhythm{11, 0.5, 0.7}
)

// share is the load at a local time, from 0 to 1.
func (r rhythm) share(at time.Time) float64 {
	hour, minute, _ := at.Clock()
	daylight := (1 + math.Cos(2*math.Pi*(float64(hour)+float64(minute)/60-r.peak)/24)) / 2
	share := r.night + (1-r.night)*daylight*daylight
	if day := at.Weekday(); day == time.Saturday || day == time.Sunday {
		share *= r.weekend
	}
	return share
}

// workload is what one API key sends.
type workload struct {
	team       team
	key, name  string
	deployment *Deployment
	rhythm     rhythm
	// perHour is the conversations that begin in its busiest hour.
	perHour float64
	// prefix is the start of each prompt, which the engines have cached. So they have a conversation's earlier turns.
	prefix        int
	fresh, output fleet.Length
	// turns is the calls of a conversation, and pause the mean seconds between them. Without turns, a call has no session.
	turns fleet.Length
	pause float64
	// agent puts a conversation's calls in one trace.
	agent    bool
	endUsers int
}

func about(median, sigma float64) fleet.Length { return fleet.Length{Median: median, Sigma: sigma} }

var workloads = []*workload{
	{team: support, key: "support-web", name: "answer-customer", deployment: Large, rhythm: customers, perHour: 90, prefix: 1600, fresh: about(500, 0.7), output: about(160, 0.6), turns: about(3, 0.5), pause: 25, endUsers: 400},
	{team: support, key: "support-mail", name: "draft-reply", deployment: Large, rhythm: customers, perHour: 60, prefix: 800, fresh: about(1200, 0.6), output: about(220, 0.5), endUsers: 400},
	{team: documents, key: "documents-intake", name: "extract-fields", deployment: Large, rhythm: allTheTime, perHour: 50, fresh: about(4000, 0.5), output: about(300, 0.5)},
	{team: research, key: "research-notebooks", name: "reason", deployment: Large, rhythm: office, perHour: 40, fresh: about(900, 0.8), output: about(900, 0.5), endUsers: 8},
	{team: marketing, key: "marketing-copy", name: "write-copy", deployment: Large, rhythm: office, perHour: 35, prefix: 400, fresh: about(300, 0.6), output: about(500, 0.5), endUsers: 6},
	{team: coding, key: "coding-ide", name: "coding-agent", deployment: Coder, rhythm: office, perHour: 16, prefix: 9600, fresh: about(1100, 0.8), output: about(220, 0.7), turns: about(10, 0.6), pause: 3, agent: true, endUsers: 25},
	{team: coding, key: LoopingKey, name: "fix-build", deployment: Coder, rhythm: allTheTime, perHour: 6, prefix: 9600, fresh: about(1400, 0.7), output: about(160, 0.6), turns: about(8, 0.5), pause: 4, agent: true},
	{team: review, key: "review-bot", name: "review-change", deployment: Coder, rhythm: office, perHour: 45, prefix: 2400, fresh: about(3500, 0.6), output: about(350, 0.5)},
	{team: moderation, key: "moderation-reviews", name: "classify", deployment: Small, rhythm: customers, perHour: 130, prefix: 800, fresh: about(150, 0.7), output: about(6, 0.4)},
	{team: legal, key: "legal-contracts", name: "summarise", deployment: Small, rhythm: office, perHour: 30, fresh: about(6000, 0.6), output: about(450, 0.5), endUsers: 5},
}
