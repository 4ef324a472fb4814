// Package advice holds what alerts, logs and doctor say alike about LiteLLM's set-up.
package advice

import "github.com/gputoll/gputoll/internal/model/sighting"

const (
	// AttributeLimit is the OpenTelemetry SDK's variable for the attributes that a span keeps.
	AttributeLimit = "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"
	// EnoughAttributes is the advised setting.
	EnoughAttributes = AttributeLimit + "=4096"

	// MetricsKey is for a proxy that refuses a scrape.
	MetricsKey = "LiteLLM's /metrics needs a key: set litellm.key to one that may read that route."
)

// Flag is a fault that will recur until someone acts.
type Flag struct {
	Fault sighting.Fault
	// Meaning completes a sentence that begins with a number of calls.
	Meaning, Fix string
}

// Flags leave out impossible token counts, which the ledger reports as it sets them aside.
var Flags = []Flag{
	{
		sighting.FaultAttributes, "lost span attributes, and with them a team or token counts",
		"Set " + EnoughAttributes + " in every LiteLLM proxy's environment: a span keeps 128 attributes by default, and each tool takes three.",
	},
	{
		sighting.FaultCallType, "had a call type that gputoll does not know, and may be billed without having run a model",
		"Upgrade gputoll. If that does not end it, report the route that was called and LiteLLM's version.",
	},
}
