package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gputoll/gputoll/internal/config"
)

// fromEnvironment begins a value that LiteLLM takes from its environment.
const fromEnvironment = "os.environ/"

// proxyFile judges LiteLLM's configuration against gputoll's.
type proxyFile struct {
	proxyConfig
	gputoll *config.Config
	getenv  func(string) string
	// version asks the running proxy.
	version func() (version, error)
}

func (d *Doctor) checkProxyFile(ctx context.Context) []Finding {
	const c check = "file"
	if d.LiteLLMConfig == "" {
		return []Finding{c.found(Unchecked, "Name it with --litellm-config FILE.", "LiteLLM's config.yaml was not read.")}
	}
	files, err := readProxyConfig(d.LiteLLMConfig)
	if err != nil {
		return []Finding{c.found(Problem, "Correct the file, or give --litellm-config the one that LiteLLM's --config names.", "%s cannot be checked: %v.", d.LiteLLMConfig, err)}
	}
	f := proxyFile{files, d.Config, d.Getenv, func() (version, error) { return d.proxyVersion(ctx) }}
	return slices.Concat(f.checkCallbacks(), f.checkTeams(), []Finding{f.checkNoLog(), f.checkSpendLogs(), f.checkTimeout(), f.checkDebug(), f.checkStreams()})
}

func (f proxyFile) at(path string) value {
	section, key, _ := strings.Cut(path, ".")
	return f.section(section).get(key)
}

// resolve reports false for a reference to a variable that is not set here.
func (f proxyFile) resolve(v value) (text string, known bool) {
	if name, isReference := strings.CutPrefix(v.text(), fromEnvironment); isReference {
		return f.getenv(name), f.getenv(name) != ""
	}
	return v.text(), true
}

// env returns the first of some variables that the file or this environment sets.
func (f proxyFile) env(names ...string) (name, text string) {
	for _, name := range names {
		inFile, _ := f.resolve(f.section("environment_variables").get(name))
		if text := cmp.Or(inFile, f.getenv(name)); text != "" {
			return name, text
		}
	}
	return "", ""
}

// flag reads a setting that is off by default. Where it cannot, it returns the finding that says why.
func (f proxyFile) flag(c check, path string) (on bool, unclear *Finding) {
	v := f.at(path)
	if on, isBool := v.boolean(); isBool || v.node == nil {
		return on, nil
	}
	text, known := f.resolve(v)
	switch {
	case !known:
		return false, new(unresolved(c, path))
	case strings.HasPrefix(v.text(), fromEnvironment) && (strings.EqualFold(text, "true") || strings.EqualFold(text, "false")):
		return strings.EqualFold(text, "true"), nil
	}
	return false, new(c.found(Warning, "Write "+path+" as true or false, without quotes.",
		"%s (line %d) is not a boolean, and LiteLLM may take it for the opposite of what it says.", path, v.node.Line))
}

func unresolved(c check, path string) Finding {
	return c.found(Unchecked, "Run doctor with the proxy's environment variables.", "%s comes from a variable that is not set here.", path)
}

func (f proxyFile) checkNoLog() Finding {
	const c, path = check("file.no_log"), "litellm_settings.global_disable_no_log_param"
	switch disabled, unclear := f.flag(c, path); {
	case unclear != nil:
		return *unclear
	case !disabled:
		return c.found(Warning, "Set "+path+": true.", "A caller who sends no-log silences the callbacks, and its team is not named on the call.")
	}
	return c.ok("Callers cannot opt out with no-log.")
}

func (f proxyFile) checkSpendLogs() Finding {
	const c, path = check("file.spend_logs"), "general_settings.disable_spend_logs"
	switch disabled, unclear := f.flag(c, path); {
	case unclear != nil:
		return *unclear
	case disabled && f.gputoll.LiteLLM.Database != "":
		return c.found(Problem, "Remove "+path+".", "LiteLLM writes no spend logs, so litellm.database cannot restore calls whose spans were lost.")
	case disabled:
		return c.found(Warning, "Remove "+path+".", "LiteLLM writes no spend logs, so a call whose spans are lost leaves no second record.")
	}
	return c.ok("Spend logs are not turned off.")
}

func (f proxyFile) checkStreams() Finding {
	const c check = "file.stream_usage"
	switch included, unclear := f.flag(c, "general_settings.always_include_stream_usage"); {
	case unclear != nil:
		return *unclear
	case !included:
		return c.found(Warning, fixStreamUsage, "LiteLLM estimates the tokens of streams that do not ask for usage, and misses their cached tokens.")
	}
	return c.ok("Streams always ask for usage.")
}

func (f proxyFile) checkDebug() Finding {
	const c, path = check("file.debug"), "litellm_settings.set_verbose"
	const harm = "Debug logging is on, which writes prompts and answers to LiteLLM's log and slows it down."
	if _, level := f.env("LITELLM_LOG"); strings.EqualFold(level, "debug") {
		return c.found(Problem, "Set LITELLM_LOG to INFO or ERROR.", harm)
	}
	switch verbose, unclear := f.flag(c, path); {
	case unclear != nil:
		return *unclear
	case verbose:
		return c.found(Problem, "Remove "+path+".", harm)
	}
	if _, known := f.resolve(f.at("environment_variables.LITELLM_LOG")); !known {
		return unresolved(c, "environment_variables.LITELLM_LOG")
	}
	return c.ok("The file does not turn on debug logging. It cannot show --detailed_debug on the command line.")
}

func (f proxyFile) checkTimeout() Finding {
	const c check = "file.timeout"
	path := "router_settings.timeout" // it wins over request_timeout
	if f.at(path).node == nil {
		path = "litellm_settings.request_timeout"
	}
	text, known := f.resolve(f.at(path))
	if !known {
		return unresolved(c, path)
	}
	limit := f.gputoll.Correlate.MaxCallDuration.Seconds()
	fix := fmt.Sprintf("Set %s to %.0f or less, or raise correlate.max_call_duration.", path, limit)
	const harm = "A stuck call holds its GPU slot that long, and one that outlasts correlate.max_call_duration reaches Langfuse in pieces."
	if f.at(path).node == nil {
		if _, text = f.env("REQUEST_TIMEOUT"); text == "" && limit < 6000 {
			return c.found(Warning, fix, "request_timeout is LiteLLM's default of 6,000 s. "+harm)
		}
		text = cmp.Or(text, "6000")
	}
	switch seconds, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64); {
	case err != nil || !(seconds > 0):
		return c.found(Warning, fix, "%s is not a positive number of seconds.", path)
	case seconds > limit:
		return c.found(Warning, fix, "Calls may last %.0f s. "+harm, seconds)
	}
	return c.ok("Calls time out within correlate.max_call_duration.")
}
