package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const pool = "pools:\n- name: p\n  from: 2026-01-01\n  gpus: 4\n  cost_per_gpu_hour: 2.50\n  price_per_million: {input: 1, output: 1}\n"

func TestAMisspeltKeyIsRefusedAndNamed(t *testing.T) {
	_, err := Parse([]byte(strings.Replace(pool, "cost_per_gpu_hour", "cost_per_gpu", 1)))
	require.EqualError(t, err, "line 5: pools[0].cost_per_gpu: unknown key; did you mean cost_per_gpu_hour?")
}

func TestEachFaultIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"content\u00a0: keep":                                "non-breaking space",
		"sampling:\n baseline:\u00a00.5":                     "non-breaking space",
		strings.Replace(pool, "2.50", "2,50", 1):             `line 5: pools[0].cost_per_gpu_hour: "2,50" is not a plain number`,
		strings.Replace(pool, "2.50", "1e999999999", 1):      "is not a plain number",
		strings.Replace(pool, "2026-01-01", "01/02/2026", 1): `line 3: pools[0].from: "01/02/2026" is not a date`,
		strings.Replace(pool, "  gpus: 4\n", "", 1):          `pool "p": gpus is required`,
		pool + "  utilization: 60":                           "write 60% as 0.6",
		pool + "  input_tokens_per_second: 5":                "not both",
		pool + "  gpus: 8":                                   "line 7: pools[0].gpus: is already set on line 4",
		pool + "  changes: [{from: 2025-01-01, gpus: 1}]":    "after the pool's from",
		pool + pool[len("pools:\n"):]:                        `already a pool named "p"`,
		"timezone: Madrid":                                   `"Madrid" is not a zone name`,
		"currency: euro":                                     "three-letter code",
		"usd_rate: 0":                                        "above 0",
		"content: yes":                                       `must be "drop" or "keep"`,
		"sampling: {baseline: 10}":                           "between 0 and 1",
		"sampling: {slow: {duration: 60}}":                   "not a duration with a unit",
		"sampling: {models: [{slow: {queue: 1s}}]}":          "sampling: models::0: model is required",
		"correlate: {grace: 1h}":                             "correlate: max_call_duration must not be shorter than grace",
		"teams: {a: {baseline: -1}}":                         `team "a"`,
		"service_names: [{name: x, address: nowhere}]":       "neither an IP address",
		"langfuse: {public_key: a, secret_key: b}":           "host is required",
		"langfuse: {host: '${env:GPUTOLL_UNSET}'}":           "GPUTOLL_UNSET is not set",
		"listen: {http: '0.0.0.0:4380'}":                     "auth.ingest, auth.read and auth.close",
		"listen: {http: 4380}":                               "not an address",
		"auth: {read: same, close: same}":                    "must be different",
		"idle: platform\n---\nidle: spread":                  "second document",
		"listen:\n\thttp: x":                                 "not tabs",
		"listen: [a]":                                        "not a list",
	} {
		_, err := Parse([]byte(text))
		assert.ErrorContains(t, err, want, text)
	}
}

func TestNoErrorQuotesASecret(t *testing.T) {
	t.Setenv("SECRET", ` a "Canary" `)
	key := filepath.Join(t.TempDir(), "key.pem")
	require.NoError(t, os.WriteFile(key, []byte("-----BEGIN PRIVATE KEY-----\ncanary\n"), 0o600))
	for text, want := range map[string]string{
		"auth:\n  disabled: ${env:SECRET}":                       `line 2: auth.disabled: "${env:SECRET}" is neither true nor false`,
		"auth:\n  disabled: ${env:GPUTOLL_UNSET:-canary}":        `"${env:GPUTOLL_UNSET}" is neither`,
		"scrape_interval: ${env:SECRET}":                         "not a duration",
		"queues:\n  usage_bytes: ${file:" + key + "}":            "not a size",
		"usd_rate: ${env:SECRET}":                                "not a plain number",
		"timezone: ${env:SECRET}":                                "not a zone name",
		"currency: ${env:SECRET}":                                "three-letter code",
		"content: ${env:SECRET}":                                 `must be "drop" or "keep"`,
		"log_level: ${env:SECRET}":                               "must be one of",
		"listen:\n  http: ${env:SECRET}":                         "not an address",
		"litellm: {spend_logs_interval: 'postgres://u:canary@'}": "litellm.spend_logs_interval: [REDACTED] is not a duration",
		"langfuse: {secret_key:canary}":                          "unknown key",
		"auth: {read: a, canary}":                                "line 1: auth.[REDACTED]: unknown key",
		"litellm: {database: postgres://u:a,canary@db/x}":        "unknown key",
		"auth: {read: *canary}":                                  "put it in quotes",
		"auth: {read: 'canary}":                                  "yaml: ",
		"auth: {read: 'a${canary}'}":                             "${env:NAME}",
		"alerts: {alertmanagers: 'http://u:1/canary@host'}":      "percent-encoded",
		"alerts: {collectors: 'dns+http://u:1?canary@host'}":     "percent-encoded",
		"tls:\n  client:\n    key_file: ${file:" + key + "}":     "not its PEM text",
	} {
		_, err := Parse([]byte(text))
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, strings.ToLower(err.Error()), "canary", text)
	}
}

func TestValuesAreReadExactly(t *testing.T) {
	t.Setenv("SECRET", "a: #b ${env:X}")
	keyFile := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(keyFile, []byte("pk\n"), 0o600))
	cfg, err := Parse([]byte("\ufeff" + strings.ReplaceAll(`
usd_rate: "1.100000000000000001"
langfuse: {host: "${env:GPUTOLL_UNSET:-http://lf}", public_key: "${file:`+keyFile+`}", secret_key: "${env:SECRET}"}
sampling: {baseline: 0, slow: {queue: 0s}}
queues: {usage_bytes: 1GiB}
teams:
  007: &own {langfuse: {public_key: p, secret_key: $$s}}
  b: {<<: *own, content: keep}
`, "\n", "\r\n")))
	require.NoError(t, err)
	assert.Equal(t, "1.100000000000000001", cfg.Tariff.USD[0].Rate.String())
	assert.Equal(t, Langfuse{Host: "http://lf", PublicKey: "pk", SecretKey: "a: #b ${env:X}"}, cfg.LangfuseFor("other"))
	assert.Equal(t, Langfuse{Host: "http://lf", PublicKey: "p", SecretKey: "$s"}, cfg.LangfuseFor("007"))
	assert.Equal(t, cfg.LangfuseFor("007"), cfg.LangfuseFor("b"))
	assert.Zero(t, cfg.Sampling.Baseline)
	assert.Zero(t, *cfg.Sampling.Slow.Queue)
	assert.Equal(t, time.Minute, *cfg.Sampling.Slow.Duration)
	assert.EqualValues(t, 1<<30, cfg.Queues.UsageBytes)
}

func TestOTLPBeyondLoopbackNeedsATokenOrAnOptOut(t *testing.T) {
	for auth, allowed := range map[string]bool{"{}": false, "{ingest: token}": true, "{disabled: true}": true} {
		cfg, err := Parse([]byte("listen: {otlp_grpc: ':4317'}\nauth: " + auth))
		require.NoError(t, err)
		assert.Equal(t, allowed, cfg.CheckIngestAccess() == nil, auth)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(pool)
	f.Add("teams: &a {x: *a}")
	f.Add("a: &a {<<: [*a]}\npools: &b [{changes: *b}]")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "${file") {
			return
		}
		cfg, err := Parse([]byte(text))
		assert.NotEqual(t, cfg == nil, err == nil)
	})
}
