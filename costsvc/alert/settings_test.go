package alert_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/config"
)

func TestBadSettingsNameTheirKeyAndNoSecret(t *testing.T) {
	for setting, key := range map[string]string{
		"interval: 0s": "interval", "window: 0s": "window", "min_matched: 90": "min_matched", "engine_waiting: -1": "engine_waiting",
		"statsd: localhost": "statsd", "external_url: toll": "external_url",
		`alertmanagers: ["user:secret@am"]`: "alertmanagers[0]", `collectors: ["user:secret@otelcol"]`: "collectors[0]",
		`slack: [{url: "hooks/secret"}]`: "slack[0].url", `webhooks: [{url: "http://hooks/secret\u00a0x"}]`: "webhooks[0].url", `slack: [{}]`: "slack[0].url",
		`slack: ["https://hooks/secret"]`: "slack[0]", `slack: [{url:https://hooks/secret}]`: "slack[0]", `slack: {"https://hooks/secret": x}`: "slack[0]",
		"labels: {severity: page}": "labels.severity", "labels: {app.kubernetes.io/name: x}": "labels.app", "labels: {namespace: }": "labels.namespace",
		"max_slow: 10": "max_slow", "spend_factor: 0.5": "spend_factor", "max_coverage: 0.9": "max_coverage", "min_spend: -1": "min_spend",
	} {
		_, err := config.Parse([]byte("alerts: {" + setting + "}"))
		require.ErrorContains(t, err, key)
		require.NotContains(t, err.Error(), "secret")
	}
}

func TestRunbookLinksStartWhereGputollIsOpened(t *testing.T) {
	for text, want := range map[string]string{
		"": "http://127.0.0.1:4380",
		`{listen: {http: "0.0.0.0:80"}, auth: {disabled: true}}`: "http://127.0.0.1:80",
		`alerts: {external_url: "https://toll/costs/"}`:          "https://toll/costs",
	} {
		require.Equal(t, want, ledgertest.Config(t, text).ExternalURL())
	}
}
