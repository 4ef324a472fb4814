package doctor

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const soundFile = `environment_variables:
  OTEL_ENDPOINT: http://SECRET@gputoll:4318/v1/traces
  OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT: 4096
general_settings:
  master_key: SECRET
  always_include_stream_usage: true
litellm_settings:
  global_disable_no_log_param: true
  request_timeout: 600
  callbacks: [otel]
`

// examine leaves out the note on LiteLLM's database, which every readable file gets.
func examine(t *testing.T, d *Doctor, text string) []Finding {
	dir := t.TempDir()
	d.LiteLLMConfig = filepath.Join(dir, "config.yaml")
	require.NoError(t, os.WriteFile(d.LiteLLMConfig, []byte(text), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "more.yaml"), []byte("general_settings: {disable_spend_logs: true}"), 0o600))
	return slices.DeleteFunc(d.checkProxyFile(t.Context()), func(f Finding) bool { return strings.Contains(f.Summary, "LiteLLM's database") })
}

func TestProxyFile(t *testing.T) {
	with := func(old, replacement string) string { return strings.Replace(soundFile, old, replacement, 1) }
	withEnv := func(text, line string) string { return strings.Replace(text, "\n", "\n  "+line+"\n", 1) }
	team := func(keys string) string {
		return soundFile + "  default_team_settings: [{team_id: a}, {team_id: SECRET, " + keys + "}]"
	}
	viaLangfuse := with("[otel]", "[langfuse_otel]")
	const limit = "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT: 4096"
	v2 := withEnv(strings.Replace(viaLangfuse, limit, "LANGFUSE_HOST: http://gputoll:4318", 1), "LITELLM_OTEL_V2: true")
	for name, c := range map[string]struct{ text, want string }{
		"sound":               {soundFile, ""},
		"Windows":             {"\ufeff" + strings.ReplaceAll(soundFile, "\n", "\r\n"), ""},
		"YAML 1.1 booleans":   {strings.ReplaceAll(soundFile, "true", "Yes"), ""},
		"merged":              {"base: &base {set_verbose: on, callbacks: [langfuse]}\n" + soundFile + "  <<: *base", "problem file.debug: set_verbose"},
		"merged into itself":  {with("litellm_settings:", "litellm_settings: &self\n  <<: *self"), ""},
		"the last key wins":   {soundFile + "  callbacks: [prometheus]", "problem file.callbacks: Neither otel"},
		"an include replaces": {soundFile + "include: [more.yaml]", "warning file.spend_logs: disable_spend_logs; warning file.stream_usage: always_include"},

		"failures only":      {with("callbacks", "failure_callback"), "problem file.callbacks: Neither otel"},
		"otel as a string":   {with("[otel]", "otel"), "problem file.callbacks: as a list"},
		"legacy":             {with("[otel]", "[otel, langfuse]"), "problem file.callbacks: langfuse from litellm_settings.callbacks"},
		"legacy on success":  {soundFile + "  success_callback:\n  - langfuse", "problem file.callbacks: litellm_settings.success_callback"},
		"legacy as a string": {soundFile + "  failure_callback: sentry, langfuse", "problem file.callbacks: litellm_settings.failure_callback"},
		"callbacks unknown":  {with("[otel]", "os.environ/SECRET"), "unchecked file.callbacks: litellm_settings.callbacks"},

		"no endpoint":        {with("OTEL_ENDPOINT", "OTHER"), "unchecked file.otel_endpoint: OTEL_ENDPOINT"},
		"console":            {withEnv(soundFile, "OTEL_EXPORTER: console"), "problem file.otel_endpoint: console"},
		"otel to Langfuse":   {with("gputoll:4318", "langfuse:3000"), "problem file.otel_endpoint: past gputoll"},
		"no host":            {viaLangfuse, "problem file.langfuse_host: US cloud"},
		"cloud host":         {withEnv(viaLangfuse, "LANGFUSE_HOST: https://cloud.langfuse.com"), "problem file.langfuse_host: past gputoll"},
		"old host":           {withEnv(viaLangfuse, "LANGFUSE_HOST: http://langfuse:3000/"), "problem file.langfuse_host: LANGFUSE_OTEL_HOST"},
		"host by a variable": {withEnv(viaLangfuse, "LANGFUSE_OTEL_HOST: os.environ/GPUTOLL"), ""},
		"host unknown":       {withEnv(viaLangfuse, "LANGFUSE_OTEL_HOST: os.environ/UNSET"), "unchecked file.langfuse_host: not set here"},

		"no attribute limit":       {with(limit, ""), "warning file.attribute_limit: OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=4096"},
		"a low limit":              {with("4096", "256"), "warning file.attribute_limit: below 1024"},
		"a limit in words":         {with("4096", "SECRET"), "problem file.attribute_limit: whole number"},
		"limit unknown":            {with("4096", "os.environ/UNSET"), "unchecked file.attribute_limit: not set here"},
		"the general limit":        {with("SPAN_ATTRIBUTE", "ATTRIBUTE"), ""},
		"semconv":                  {withEnv(soundFile, "OTEL_SEMCONV_STABILITY_OPT_IN: gen_ai_latest_experimental"), ""},
		"v2 on otel":               {with(limit, "LITELLM_OTEL_V2: true"), ""},
		"v2 with llm_only":         {withEnv(v2, "LITELLM_OTEL_LANGFUSE_SPAN_SCOPE: llm_only"), ""},
		"v2 without a scope":       {v2, "warning file.otel_mode: llm_only"},
		"v2 with a misspelt scope": {withEnv(v2, "LITELLM_OTEL_LANGFUSE_SPAN_SCOPE: SECRET"), "problem file.otel_mode: falls back"},
		"a scope without v2":       {withEnv(soundFile, "LITELLM_OTEL_LANGFUSE_SPAN_SCOPE: llm_only"), "warning file.otel_mode: LITELLM_OTEL_V2=true"},
		"v2 unknown":               {withEnv(soundFile, "LITELLM_OTEL_V2: os.environ/UNSET"), "unchecked file.otel_mode: not set here"},

		"team legacy":  {team("success_callback: [langfuse], langfuse_secret: SECRET"), "problem file.teams: default_team_settings[1]"},
		"team host":    {team("success_callback: [langfuse_otel], callback_vars: {langfuse_host: 'http://SECRET'}"), "problem file.teams: past gputoll"},
		"team keys":    {team("success_callback: [langfuse_otel]"), "warning file.teams: teams.ID.langfuse"},
		"team other":   {team("failure_callback: langsmith"), "warning file.teams: does not cover"},
		"team unknown": {team("langfuse_host: os.environ/UNSET"), "unchecked file.teams: not set here"},

		"no-log":                {with("param: true", "param: false"), "warning file.no_log: global_disable_no_log_param: true"},
		"quoted boolean":        {with("usage: true", `usage: "true"`), "warning file.stream_usage: without quotes"},
		"boolean by a variable": {with("usage: true", "usage: os.environ/YES"), ""},
		"boolean unknown":       {with("usage: true", "usage: os.environ/UNSET"), "unchecked file.stream_usage: not set here"},
		"default timeout":       {with("request_timeout", "other"), "warning file.timeout: 6,000 s"},
		"long timeout":          {with("600", "6_000"), "warning file.timeout: request_timeout to 900"},
		"router's timeout":      {soundFile + "router_settings: {timeout: 1000}", "warning file.timeout: router_settings.timeout"},
		"timeout in words":      {with("600", "SECRET"), "warning file.timeout: not a positive number"},
		"debug":                 {withEnv(soundFile, "LITELLM_LOG: DEBUG"), "problem file.debug: LITELLM_LOG"},

		"empty":                  {"", "problem file: no model_list"},
		"Helm values":            {"proxy_config: {litellm_settings: {}}", "problem file: top level"},
		"broken":                 {with("master_key: SECRET", "master_key: SECRET: x"), "problem file: near line 5"},
		"a secret like an alias": {with("master_key: ", "master_key: *"), "problem file: not valid YAML"},
		"a section of text":      {"litellm_settings: SECRET", "problem file: line 1"},
		"two documents":          {soundFile + "---\n" + soundFile, "problem file: more than one"},
		"pasted from a page":     {strings.ReplaceAll(soundFile, "  ", "\u00a0\u00a0"), "problem file: non-breaking"},
		"a pasted space":         {with("key: ", "key:\u00a0"), "problem file: non-breaking"},
		"a missing include":      {soundFile + "include: [SECRET]", "problem file: include[0]"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDoctor(t, langfuseAt("http://langfuse:3000"))
			d.Getenv = func(name string) string {
				return map[string]string{"GPUTOLL": "http://gputoll:4318", "YES": "True"}[name]
			}
			expect(t, examine(t, d, c.text), lines(c.want)...)
		})
	}
}

func TestSpendLogsAreNeededWhereTheyAreRead(t *testing.T) {
	d := newDoctor(t, "")
	d.Config.LiteLLM.Database = "postgres://SECRET"
	expect(t, examine(t, d, strings.Replace(soundFile, "master_key: SECRET", "disable_spend_logs: True", 1)), "problem file.spend_logs: litellm.database")
}

func TestTheLangfuseCallbackNeedsGputollAsItsHostAndANewProxy(t *testing.T) {
	for _, c := range []struct{ host, version, want string }{
		{"LANGFUSE_HOST: http://gputoll:4318", "1.104.0", ""},
		{"LANGFUSE_BASE_URL: http://gputoll:4318", "1.109.1", ""},
		{"LANGFUSE_HOST: http://gputoll:4318", "1.103.9", "problem file.langfuse: does not speak OTLP"},
		{"LANGFUSE_HOST: http://gputoll:4318", "", "unchecked file.langfuse: admin's key"},
		{"LANGFUSE_HOST: http://langfuse:3000", "1.109.1", "problem file.callbacks: point LANGFUSE_HOST; problem file.callbacks: Neither otel"},
		{"LANGFUSE_OTEL_HOST: http://gputoll:4318", "1.109.1", "problem file.callbacks: point LANGFUSE_HOST; problem file.callbacks: Neither otel"},
	} {
		d := newDoctor(t, langfuseAt("http://langfuse:3000")+proxyAt(answering(t, 200, fmt.Sprintf(`{"litellm_version": %q}`, c.version))))
		text := strings.NewReplacer("[otel]", "[langfuse]", "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT: 4096", c.host).Replace(soundFile)
		expect(t, examine(t, d, text), lines(c.want)...)
	}
}

func TestOTelV2WarnsOfTeamsWithTheirOwnLangfuse(t *testing.T) {
	d := newDoctor(t, "")
	d.Getenv = func(name string) string { return map[string]string{"LITELLM_OTEL_V2": "True"}[name] }
	for more, wanted := range map[string]bool{"": true, "  otel_tenant_destination_mode: additive": false} {
		examine(t, d, soundFile+more)
		advised := slices.ContainsFunc(d.checkProxyFile(t.Context()), func(f Finding) bool { return strings.Contains(f.Fix, "additive") })
		require.Equal(t, wanted, advised, more)
	}
}
