package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOTLPProtocolFollowsTheEndpoint(t *testing.T) {
	for entry, grpc := range map[string]bool{
		`endpoint: "tempo:4317"`: true, `endpoint: "http://tempo:4317"`: true, `endpoint: "tempo:443"`: true,
		`endpoint: "tempo:4318"`: false, `endpoint: "https://tempo/otlp/v1/traces"`: false,
		`endpoint: "http://tempo:4317", protocol: http/protobuf`: false, `endpoint: "http://[::1]:9", protocol: grpc`: true,
	} {
		config, err := Parse([]byte("otlp: [{" + entry + "}]"))
		require.NoError(t, err, entry)
		assert.Equal(t, grpc, config.OTLP[0].GRPC(), entry)
	}
}

func TestBadOTLPEntriesAreRefusedWithoutTheirSecrets(t *testing.T) {
	const good = `endpoint: "http://tempo:4318", `
	for entry, cause := range map[string]string{
		`traces: all`:                                     "otlp[0]: endpoint is required",
		`endpoint: "ftp://tempo"`:                         "must be a URL",
		`endpoint: "http://tempo:99999"`:                  "must be a URL",
		`endpoint: "http://a:canary@tempo"`:               "credentials",
		`endpoint: "http://tempo:4317/v1/traces"`:         "no path",
		`endpoint: "https://tempo", tls: {insecure: yes}`: "tls.insecure",
		`endpoint: "https://tempo", tls: {cert_file: a}`:  "both cert_file and key_file",
		good + `tls: {ca_file: a}`:                        "make it https",
		good + `protocol: thrift`:                         "protocol is",
		good + `traces: some`:                             "traces is",
		good + `name: a/b`:                                "name must",
		good + `headers: {Authorization:Bearer canary}`:   "NAME: VALUE",
		good + `headers: {a: "canary\nb"}`:                "one line",
		good + `headers: "Authorization=Bearer canary"`:   "keys with values",
		good + `}, {` + good:                              "otlp[1]: repeats otlp[0]",
	} {
		_, err := Parse([]byte("otlp: [{" + entry + "}]"))
		require.ErrorContains(t, err, cause, entry)
		assert.NotContains(t, err.Error(), "canary")
	}
}
