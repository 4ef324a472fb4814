package traffic

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Sightings plays the scenario, and returns what a collector would send to the ledger.
func (s Scenario) Sightings() []*sighting.Sighting { return Sightings(s.Calls()) }

// Sightings returns what LiteLLM's otel callback and vLLM report of the calls.
func Sightings(calls []*Call) []*sighting.Sighting {
	all := make([]*sighting.Sighting, 0, 2*len(calls))
	for _, c := range calls {
		report := c.gatewaySpan()
		all = append(all, report)
		if c.Retried {
			// The callback ends the call's span at the first failure, and its raw child tells of the rest.
			raw := c.gatewaySpan()
			raw.Role, raw.Span, raw.Parent, raw.Failed, raw.ErrorType = attr.RoleRaw, ref("raw", c.id).Span, report.Span, false, ""
			report.End, report.Tokens, report.Timings, report.ResponseID = report.Start+int64(duration(2*hop)), sighting.Tokens{}, sighting.Timings{}, ""
			all = append(all, raw)
		}
		if c.Tokens.Output > 0 && !c.Silent {
			all = append(all, c.engineSpan())
		}
	}
	return all
}

// ResponseID is the id that the client got, if an engine answered.
func (c *Call) ResponseID() string { return fmt.Sprintf("chatcmpl-sim%016x", c.id) }

// TraceID is that of the gateway's span. The calls of an agent's run share one.
func (c *Call) TraceID() string { return ref("trace", c.trace).Trace.String() }

func ref(kind string, id uint64) (r sighting.Ref) {
	hash := sha256.Sum256(binary.BigEndian.AppendUint64([]byte(kind), id))
	copy(r.Span[:], hash[copy(r.Trace[:], hash[:]):])
	return r
}

func (c *Call) gatewaySpan() *sighting.Sighting {
	s := &sighting.Sighting{
		ID:   sighting.ID{Ref: sighting.Ref{Trace: ref("trace", c.trace).Trace, Span: ref("call", c.id).Span}, Start: c.Start.UnixNano(), End: c.End.UnixNano()},
		Role: attr.RoleCall, Source: sighting.SourceOTel, Failed: c.Error != "", ErrorType: c.Error, Stream: true, CallID: fmt.Sprintf("sim-%016x", c.id),
		Model: c.Deployment.Model, PublicModel: c.Deployment.PublicModel, Provider: "hosted_vllm", Endpoint: c.Replica + ":8000",
		Caller: *c.Caller, Tokens: c.Tokens,
	}
	if c.Tokens.Output > 0 {
		s.ResponseID, s.Timings.FirstToken = c.ResponseID(), duration(c.served.FirstToken+hop-c.arrival)
	}
	return s
}

func (c *Call) engineSpan() *sighting.Sighting {
	at := func(seconds float64) time.Time { return c.Start.Add(duration(seconds - c.arrival)) }
	return &sighting.Sighting{
		ID:   sighting.ID{Ref: ref("engine", c.id), Start: at(c.served.Arrival).UnixNano(), End: at(c.served.End).UnixNano()},
		Role: attr.RoleEngine, Source: sighting.SourceVLLM, ResponseID: c.ResponseID(), Service: c.Deployment.Name, Replica: c.Replica,
		Tokens: sighting.Tokens{Input: c.Tokens.Input, Output: c.Tokens.Output}, Timings: c.Timings,
	}
}
