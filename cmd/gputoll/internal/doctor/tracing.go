package doctor

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gputoll/gputoll/internal/model/advice"
)

const (
	v2Variable    = "LITELLM_OTEL_V2"
	scopeVariable = "LITELLM_OTEL_LANGFUSE_SPAN_SCOPE"

	// leastAttributes hold a call with a few hundred tools.
	leastAttributes = 1024
)

func (f proxyFile) usesV2() bool {
	_, text := f.env(v2Variable)
	return slices.Contains([]string{"true", "1", "yes", "on"}, strings.ToLower(strings.TrimSpace(text)))
}

// checkTracing judges the variables that shape the spans of the OpenTelemetry callbacks.
func (f proxyFile) checkTracing(callbacks []string) []Finding {
	if !slices.ContainsFunc(callbacks, isOTelCallback) {
		return nil
	}
	return []Finding{f.checkMode(callbacks), f.checkAttributeLimit()}
}

func (f proxyFile) checkMode(callbacks []string) Finding {
	const c check = "file.otel_mode"
	for _, name := range []string{v2Variable, scopeVariable} {
		if _, known := f.resolve(f.at("environment_variables." + name)); !known {
			return unresolved(c, "environment_variables."+name)
		}
	}
	_, scope := f.env(scopeVariable)
	_, optIn := f.env("OTEL_SEMCONV_STABILITY_OPT_IN")
	const noRawChild = " Embeddings and Responses calls then lack the engine's id, and are paired by time and tokens."
	switch v2 := f.usesV2(); {
	case v2 && !slices.Contains([]string{"", "llm_only", "full"}, scope):
		return c.found(Problem, "Set "+scopeVariable+" to llm_only or full.", "%s has another value, so LiteLLM loads no OTel v2 callback and falls back to v1.", scopeVariable)
	case v2 && scope == "" && slices.Contains(callbacks, "langfuse_otel"):
		return c.found(Warning, "Set "+scopeVariable+"=llm_only, or full if this is meant.",
			"OTel v2 sends about 15 further spans with each call, and a trace for each of the proxy's background polls.")
	case v2:
		return c.ok("OTel v2 is on, which gputoll reads." + noRawChild)
	case scope != "":
		return c.found(Warning, "Set "+v2Variable+"=true, or remove "+scopeVariable+".", "%s has no effect without OTel v2.", scopeVariable)
	case strings.Contains(optIn, "gen_ai_latest_experimental") && slices.Contains(callbacks, "otel"):
		return c.ok("otel follows the newest GenAI conventions, which gputoll reads." + noRawChild)
	}
	return c.ok("The callbacks are OTel v1, which gputoll reads.")
}

func (f proxyFile) checkAttributeLimit() Finding {
	const c check = "file.attribute_limit"
	const path = "environment_variables." + advice.AttributeLimit
	const fix = "Set " + advice.EnoughAttributes + " in the proxy's environment. If the proxy has it already, export it here too."
	if f.usesV2() {
		return c.ok("OTel v2 limits the attributes that it writes for tools.")
	}
	if _, known := f.resolve(f.at(path)); !known {
		return unresolved(c, path)
	}
	name, text := f.env(advice.AttributeLimit, "OTEL_ATTRIBUTE_COUNT_LIMIT")
	switch limit, err := strconv.Atoi(strings.TrimSpace(text)); {
	case name == "":
		return c.found(Warning, fix, "Neither the file nor this environment raises the limit of 128 attributes, so a call with about 25 tools loses its key and its team.")
	case err != nil || limit < 0:
		return c.found(Problem, fix, "%s is not a whole number, so the OpenTelemetry SDK does not start.", name)
	case limit < leastAttributes:
		return c.found(Warning, fix, "%s is below %d, and each of a call's tools takes three attributes.", name, leastAttributes)
	}
	return c.ok("%s leaves room for a call's tools.", name)
}
