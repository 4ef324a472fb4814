// Package kafka has what the two llm_kafka components share: how to reach the brokers, and the format of a record.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/config/configtls"
	"go.uber.org/zap"
)

// ClientConfig says where the topics are.
type ClientConfig struct {
	// Brokers have no default, so that spans never leave by accident.
	Brokers []string `mapstructure:"brokers"`
	// TopicPrefix and the name of a domain make the name of its topic.
	TopicPrefix string                 `mapstructure:"topic_prefix"`
	TLS         configtls.ClientConfig `mapstructure:"tls"`
	SASL        SASLConfig             `mapstructure:"sasl"`
}

// SASLConfig is a login. Without a mechanism there is none.
type SASLConfig struct {
	Mechanism string              `mapstructure:"mechanism"`
	Username  string              `mapstructure:"username"`
	Password  configopaque.String `mapstructure:"password"`
}

// NewDefaultClientConfig returns the defaults.
func NewDefaultClientConfig() ClientConfig {
	return ClientConfig{TopicPrefix: "gputoll.spans.", TLS: configtls.NewDefaultClientConfig()}
}

// NamePart matches what may be a prefix or a domain. Together they stay within Kafka's 249 characters.
var NamePart = regexp.MustCompile(`^[\w.-]{1,120}$`)

// Check is not named Validate, or the Collector would report each fault twice.
func (c *ClientConfig) Check() error {
	if len(c.Brokers) == 0 {
		return errors.New("brokers must list one or more of host:port")
	}
	for i, broker := range c.Brokers {
		// It is not quoted, because a URL could hold a password.
		if host, port, err := net.SplitHostPort(strings.TrimSpace(broker)); err != nil || host == "" || port == "" || strings.ContainsAny(broker, "/@,") {
			return fmt.Errorf("brokers: entry %d must be host:port, without a scheme", i+1)
		}
	}
	if !NamePart.MatchString(c.TopicPrefix) {
		return errors.New("topic_prefix must be 1 to 120 letters, digits, dots, dashes or underscores")
	}
	_, err := c.SASL.mechanisms()
	return err
}

func (c SASLConfig) mechanisms() ([]sasl.Mechanism, error) {
	user, password := c.Username, string(c.Password)
	switch name := strings.ToUpper(c.Mechanism); {
	case name == "" && user == "" && password == "":
		return nil, nil
	case user == "" || password == "":
		return nil, errors.New("sasl needs a mechanism, a username and a password")
	case name == "PLAIN":
		return []sasl.Mechanism{plain.Auth{User: user, Pass: password}.AsMechanism()}, nil
	case name == "SCRAM-SHA-256":
		return []sasl.Mechanism{scram.Auth{User: user, Pass: password}.AsSha256Mechanism()}, nil
	case name == "SCRAM-SHA-512":
		return []sasl.Mechanism{scram.Auth{User: user, Pass: password}.AsSha512Mechanism()}, nil
	}
	return nil, errors.New("sasl.mechanism must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
}

// NewClient does not connect, so a collector starts while the brokers are away.
func (c *ClientConfig) NewClient(ctx context.Context, logger *zap.Logger, more ...kgo.Opt) (*kgo.Client, error) {
	mechanisms, err := c.SASL.mechanisms()
	if err != nil {
		return nil, err
	}
	tlsConfig, err := c.TLS.LoadTLSConfig(ctx)
	if err != nil {
		return nil, fmt.Errorf("tls: %w", err)
	}
	brokers := make([]string, len(c.Brokers))
	for i, broker := range c.Brokers {
		brokers[i] = strings.TrimSpace(broker)
	}
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(brokers...), kgo.ClientID("gputoll"), kgo.DialTLSConfig(tlsConfig), kgo.SASL(mechanisms...),
		kgo.WithLogger(warnings{logger.Sugar()}), kgo.WithHooks(warnings{logger.Sugar()}), kgo.DisableClientMetrics(),
		// A new topic or leader is found within seconds.
		kgo.MetadataMinAge(time.Second), kgo.MetadataMaxAge(10 * time.Second),
	}, more...)...)
}

// warnings logs the client's errors as warnings too, because it retries them.
type warnings struct{ logger *zap.SugaredLogger }

func (warnings) Level() kgo.LogLevel { return kgo.LogLevelWarn }

func (w warnings) Log(_ kgo.LogLevel, message string, pairs ...any) {
	w.logger.Warnw("Kafka: "+message, pairs...)
}

// OnBrokerConnect implements kgo.HookBrokerConnect. The client is silent about a broker that hangs up, as some do on a wrong password.
func (w warnings) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if errors.Is(err, io.EOF) {
		w.logger.Warnw("Kafka: the broker closed a new connection: check tls and sasl", "host", broker.Host, "port", broker.Port)
	}
}
