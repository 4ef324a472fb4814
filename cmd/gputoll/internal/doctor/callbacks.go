package doctor

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	callbacksCheck check = "file.callbacks"
	teamsCheck     check = "file.teams"

	fixLangfuseHost = "Set LANGFUSE_OTEL_HOST to gputoll's listen.otlp_http, in environment_variables or the proxy's environment. " +
		"If the proxy has it already, export it here too."
)

var callbackKeys = []string{"callbacks", "success_callback", "failure_callback"}

// callbacks returns the names in a list or a string, and whether all of them are known here.
func (f proxyFile) callbacks(v value) (names []string, known bool) {
	known = true
	for _, item := range v.list() {
		text, resolved := f.resolve(item)
		known = known && resolved
		names = append(names, strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(", \n[]\"'", r) })...)
	}
	return names, known
}

func (f proxyFile) checkCallbacks() (findings []Finding) {
	const c = callbacksCheck
	var all, onSuccess []string
	allKnown := true
	for _, key := range callbackKeys {
		path := "litellm_settings." + key
		names, known := f.callbacks(f.at(path))
		if !known {
			allKnown, findings = false, append(findings, unresolved(c, path))
		}
		if all = append(all, names...); key != "failure_callback" {
			onSuccess = append(onSuccess, names...)
		}
		if slices.Contains(names, "langfuse") && !f.redirectsLangfuse() {
			findings = append(findings, c.found(Problem, "Remove langfuse from "+path+", once otel or langfuse_otel reports to gputoll. "+
				"From LiteLLM "+otlpLangfuseVersion.String()+", you can point LANGFUSE_HOST at gputoll's listen.otlp_http instead.",
				"The legacy langfuse callback in %s sends calls straight to Langfuse, past gputoll's redaction and sampling, and Langfuse counts them twice.", path))
		}
		if f.at(path).is(yaml.ScalarNode) && slices.ContainsFunc(names, isOTelCallback) {
			findings = append(findings, c.found(Problem, "Write "+path+" as a list, such as [otel].", "%s is a string, where LiteLLM loads its own callbacks only from a list.", path))
		}
	}
	if allKnown && !slices.ContainsFunc(onSuccess, f.reportsToGputoll) {
		findings = append(findings, c.found(Problem, "Add otel to litellm_settings.callbacks.",
			"Neither otel nor langfuse_otel reports successful calls, so gputoll cannot tell whose they are."))
	}
	if findings == nil {
		findings = []Finding{c.ok("A callback that gputoll reads is on, and no langfuse callback goes past gputoll.")}
	}
	if slices.Contains(all, "otel") {
		findings = append(findings, f.checkOTelEndpoint())
	}
	if slices.Contains(all, "langfuse_otel") {
		findings = append(findings, f.checkLangfuseHost())
	}
	if slices.Contains(all, "langfuse") && f.redirectsLangfuse() {
		findings = append(findings, f.checkLangfuseVersion())
	}
	return append(findings, f.checkTracing(all)...)
}

func (f proxyFile) reportsToGputoll(callback string) bool {
	return isOTelCallback(callback) || (callback == "langfuse" && f.redirectsLangfuse())
}

// redirectsLangfuse reports whether the langfuse callback has a host that is not Langfuse's. It does not read LANGFUSE_OTEL_HOST.
func (f proxyFile) redirectsLangfuse() bool {
	_, host := f.env("LANGFUSE_HOST", "LANGFUSE_BASE_URL")
	return host != "" && !f.isLangfuse(host)
}

func (f proxyFile) checkLangfuseVersion() Finding {
	const c check = "file.langfuse"
	switch v, err := f.version(); {
	case err != nil:
		return c.found(Unchecked, fixVersion, "gputoll reads the langfuse callback from LiteLLM %s, and the proxy's version is unknown.", otlpLangfuseVersion)
	case v.below(otlpLangfuseVersion):
		return c.found(Problem, "Replace langfuse by otel in litellm_settings, or upgrade LiteLLM.",
			"The langfuse callback of LiteLLM %s does not speak OTLP, so gputoll cannot read it. It does from %s.", v, otlpLangfuseVersion)
	default:
		return c.ok("The langfuse callback of LiteLLM %s speaks OTLP, and its host is not a Langfuse that gputoll knows.", v)
	}
}

func isOTelCallback(callback string) bool { return callback == "otel" || callback == "langfuse_otel" }

func (f proxyFile) checkOTelEndpoint() Finding {
	const c check = "file.otel_endpoint"
	const fix = "Set OTEL_EXPORTER=otlp_http and point OTEL_ENDPOINT at gputoll's listen.otlp_http. --probe shows whether spans arrive."
	exporterName, exporter := f.env("OTEL_EXPORTER_OTLP_PROTOCOL", "OTEL_EXPORTER")
	switch name, endpoint := f.env("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_ENDPOINT"); {
	case exporter == "console":
		return c.found(Problem, fix, "%s is console, so spans and their prompts go to LiteLLM's log.", exporterName)
	case endpoint == "":
		return c.found(Unchecked, fix, "Neither the file nor this environment says where otel sends its spans.")
	case f.isLangfuse(endpoint):
		return c.found(Problem, fix, "%s points at Langfuse itself, past gputoll.", name)
	default:
		return c.ok("%s is set, and not to Langfuse.", name)
	}
}

func (f proxyFile) checkLangfuseHost() Finding {
	const c check = "file.langfuse_host"
	const path = "environment_variables.LANGFUSE_OTEL_HOST"
	name, host := f.env("LANGFUSE_OTEL_HOST", "LANGFUSE_HOST")
	if _, known := f.resolve(f.at(path)); !known && name != "LANGFUSE_OTEL_HOST" {
		return unresolved(c, path)
	}
	switch {
	case host == "":
		return c.found(Problem, fixLangfuseHost,
			"Neither the file nor this environment gives langfuse_otel a host. Without one it sends prompts to Langfuse's US cloud.")
	case f.isLangfuse(host):
		return c.found(Problem, fixLangfuseHost, "%s sends langfuse_otel to Langfuse itself, past gputoll.", name)
	}
	return c.ok("%s is set, and not to Langfuse.", name)
}

// isLangfuse reports whether an address is Langfuse's cloud or a host that gputoll exports to.
func (f proxyFile) isLangfuse(address string) bool {
	host := hostOf(address)
	known := []string{f.gputoll.Langfuse.Host, f.gputoll.Langfuse.PublicURL}
	for team := range f.gputoll.Teams {
		known = append(known, f.gputoll.LangfuseFor(team).Host)
	}
	return strings.HasSuffix(host, ".langfuse.com") || slices.ContainsFunc(known, func(other string) bool { return other != "" && hostOf(other) == host })
}

func hostOf(address string) string {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(strings.ToLower(strings.TrimSpace(address)))
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(strings.TrimSuffix(u.Host, ":443"), ":80")
}

func (f proxyFile) checkTeams() (findings []Finding) {
	for i, team := range f.at("litellm_settings.default_team_settings").list() {
		if finding, found := f.judgeTeam(fmt.Sprintf("litellm_settings.default_team_settings[%d]", i), team); found {
			findings = append(findings, finding)
		}
	}
	fix := "Look for callback_settings and logging in the metadata of LiteLLM's teams and keys."
	if mode, _ := f.resolve(f.at("litellm_settings.otel_tenant_destination_mode")); f.usesV2() && mode != "additive" {
		fix += " Under OTel v2 the proxy's langfuse_otel misses their calls, unless litellm_settings has otel_tenant_destination_mode: additive."
	}
	return append(findings, teamsCheck.found(Unchecked, fix, "Callbacks that teams and keys have in LiteLLM's database are not in the file."))
}

func (f proxyFile) judgeTeam(path string, team value) (finding Finding, found bool) {
	const c = teamsCheck
	var names []string
	allKnown := true
	for _, key := range callbackKeys {
		more, known := f.callbacks(team.get(key))
		names, allKnown = append(names, more...), allKnown && known
	}
	variables := team
	if own := team.get("callback_vars"); own.node != nil {
		variables = own
	}
	host, hostKnown := f.resolve(variables.get("langfuse_host"))
	_, commonHost := f.env("LANGFUSE_OTEL_HOST", "LANGFUSE_HOST")
	fix := "Remove the callbacks and langfuse_host from " + path + ", and give the team its project in gputoll's teams.ID.langfuse."
	switch {
	case slices.Contains(names, "langfuse") && !f.redirectsLangfuse(), host != "" && (f.isLangfuse(host) || hostOf(host) != hostOf(commonHost)):
		return c.found(Problem, fix, "%s sends a team's calls to a Langfuse of its own, past gputoll's redaction and sampling.", path), true
	case !allKnown || !hostKnown:
		return unresolved(c, path), true
	case slices.ContainsFunc(names, func(name string) bool { return !f.reportsToGputoll(name) }):
		return c.found(Warning, "Remove the callback from "+path+", unless it may see prompts.", "%s has a callback that gputoll's redaction does not cover.", path), true
	case len(names) > 0:
		return c.found(Warning, fix, "%s has its own callback. Its keys choose no project in gputoll, and are refused where auth.ingest is set and gputoll lacks them.", path), true
	}
	return Finding{}, false
}
