package config

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/config/configtls"
)

// CertificateReload is how soon a renewed certificate is picked up.
const CertificateReload = time.Hour

// TLS holds a certificate for each listener that should have one, and what outbound connections trust and present.
type TLS struct {
	OTLPGRPC *Certificate `yaml:"otlp_grpc"`
	OTLPHTTP *Certificate `yaml:"otlp_http"`
	HTTP     *Certificate `yaml:"http"`
	// CAFile holds certificate authorities to trust besides the system's.
	CAFile string `yaml:"ca_file"`
	// Client is shown to backends that ask for a certificate.
	Client *ClientCertificate `yaml:"client"`
}

// Certificate names a listener's PEM files.
type Certificate struct {
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
	// ClientCAFile admits only clients with a certificate from these authorities. Empty asks for none.
	ClientCAFile string `yaml:"client_ca_file"`
}

// ClientCertificate names two PEM files.
type ClientCertificate struct {
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
}

func (t TLS) listeners() map[string]*Certificate {
	set := map[string]*Certificate{"otlp_grpc": t.OTLPGRPC, "otlp_http": t.OTLPHTTP, "http": t.HTTP}
	maps.DeleteFunc(set, func(_ string, certificate *Certificate) bool { return certificate == nil })
	return set
}

// validate opens no file: only the machine that runs gputoll may have them.
func (t TLS) validate() error {
	problems := []error{under("ca_file", checkFileNames(t.CAFile))}
	pair := func(key, certFile, keyFile string, more ...string) {
		if certFile == "" || keyFile == "" {
			problems = append(problems, errors.New(key+" needs both cert_file and key_file"))
		}
		problems = append(problems, under(key, checkFileNames(append(more, certFile, keyFile)...)))
	}
	listeners := t.listeners()
	for _, key := range slices.Sorted(maps.Keys(listeners)) {
		pair(key, listeners[key].CertFile, listeners[key].KeyFile, listeners[key].ClientCAFile)
	}
	if t.Client != nil {
		pair("client", t.Client.CertFile, t.Client.KeyFile)
	}
	return errors.Join(problems...)
}

// SetCAFile replaces ca_file.
func (t *TLS) SetCAFile(file string) error {
	t.CAFile = file
	return under("tls", t.validate())
}

// checkFileNames catches key_file: ${file:PATH}. The error of opening such a name would print the key.
func checkFileNames(names ...string) error {
	if slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, "-----BEGIN") }) {
		return errors.New("give the path of a file, not its PEM text")
	}
	return nil
}

// ServerConfig reads a listener's files.
func (c *Certificate) ServerConfig(ctx context.Context) (*tls.Config, error) {
	settings := configtls.NewDefaultServerConfig()
	settings.CertFile, settings.KeyFile, settings.ClientCAFile, settings.ReloadInterval = c.CertFile, c.KeyFile, c.ClientCAFile, CertificateReload
	return settings.LoadTLSConfig(ctx)
}

// ClientConfig reads the files for outbound connections. Its RootCAs are nil, which means the system's, without a ca_file.
func (t TLS) ClientConfig(ctx context.Context) (*tls.Config, error) {
	settings, err := t.clientSettings()
	if err != nil {
		return nil, err
	}
	secure, err := settings.LoadTLSConfig(ctx)
	return secure, under("tls.client", err) // the authorities are checked already
}

func (t TLS) clientSettings() (configtls.ClientConfig, error) {
	settings := configtls.NewDefaultClientConfig()
	settings.IncludeSystemCACertsPool = true
	if t.Client != nil {
		settings.CertFile, settings.KeyFile, settings.ReloadInterval = t.Client.CertFile, t.Client.KeyFile, CertificateReload
	}
	err := trust(&settings, "tls.ca_file", t.CAFile)
	return settings, err
}

// LangfuseTLS returns the outbound settings with langfuse.ca_file trusted as well.
func (c *Config) LangfuseTLS() (configtls.ClientConfig, error) {
	settings, err := c.TLS.clientSettings()
	err = errors.Join(err, trust(&settings, "langfuse.ca_file", c.Langfuse.CAFile))
	return settings, err
}

// trust adds a file's authorities as text, because configtls takes only one file.
func trust(settings *configtls.ClientConfig, key, file string) error {
	if file == "" {
		return nil
	}
	pem, err := readSmallFile(file)
	if err != nil {
		return under(key, err)
	}
	if !x509.NewCertPool().AppendCertsFromPEM(pem) {
		return fmt.Errorf("%s: %s holds no PEM certificate", key, file)
	}
	settings.CAPem += configopaque.String(pem) + "\n"
	return nil
}

// CheckTLSFiles reads the files that a start needs, so that an error names its key.
func (c *Config) CheckTLSFiles(ctx context.Context, withCollector bool) error {
	if _, err := c.TLS.ClientConfig(ctx); err != nil {
		return err
	}
	used := map[string]bool{
		"http": true, "otlp_grpc": withCollector && c.Listen.OTLPGRPC != "", "otlp_http": withCollector && c.Listen.OTLPHTTP != "",
	}
	for key, certificate := range c.TLS.listeners() {
		if _, err := certificate.ServerConfig(ctx); err != nil && used[key] {
			return under("tls."+key, err)
		}
	}
	if !withCollector {
		return nil
	}
	_, err := c.LangfuseTLS()
	return errors.Join(err, c.checkOTLPFiles(ctx))
}
