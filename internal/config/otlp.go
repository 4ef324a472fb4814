package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/config/configtls"
)

// OTLP is a further destination of traces.
type OTLP struct {
	// Name labels the metrics and names the queue on disk.
	Name     string                         `yaml:"name"`
	Endpoint string                         `yaml:"endpoint"`
	Protocol string                         `yaml:"protocol"`
	Headers  map[string]configopaque.String `yaml:"headers"`
	TLS      OTLPTLS                        `yaml:"tls"`
	Traces   string                         `yaml:"traces"`
}

// OTLPTLS adds to the outbound settings of TLS, for one destination.
type OTLPTLS struct {
	// Insecure turns TLS off for an endpoint without a scheme.
	Insecure bool   `yaml:"insecure"`
	CAFile   string `yaml:"ca_file"`
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
}

var (
	destinationName = regexp.MustCompile(`^[\w.-]{1,64}$`)
	headerName      = regexp.MustCompile(`^[\w.-]+$`)
	notInName       = regexp.MustCompile(`[^\w.-]`)
)

// TakesAll reports whether the destination gets traces before sampling.
func (o OTLP) TakesAll() bool { return o.Traces == "all" }

// URL returns the endpoint with a scheme. It is empty if the endpoint does not parse.
func (o OTLP) URL() url.URL {
	address := o.Endpoint
	if !strings.Contains(address, "://") {
		address = map[bool]string{true: "http://", false: "https://"}[o.TLS.Insecure] + address
	}
	if u, err := url.Parse(address); err == nil {
		return *u
	}
	return url.URL{}
}

// GRPC reports the protocol. Without one it follows OTLP's ports, and else takes a URL for HTTP.
func (o OTLP) GRPC() bool {
	if u := o.URL(); o.Protocol == "" {
		return u.Port() == "4317" || (u.Port() != "4318" && !strings.Contains(o.Endpoint, "/"))
	}
	return o.Protocol == "grpc"
}

// ID is the name, or one made from the endpoint, so that a queue does not depend on the order of the list.
func (o OTLP) ID() string {
	u := o.URL()
	return cmp.Or(o.Name, fmt.Sprintf("%.40s-%08x", notInName.ReplaceAllString(u.Host, "_"), crc32.ChecksumIEEE([]byte(o.Endpoint))))
}

func (c *Config) validateOTLP() error {
	var problems []error
	for i, o := range c.OTLP {
		err := o.validate()
		if first := slices.IndexFunc(c.OTLP, func(other OTLP) bool { return strings.EqualFold(other.ID(), o.ID()) }); err == nil && first < i {
			err = fmt.Errorf("repeats otlp[%d]: remove it, or give each a name of its own", first)
		}
		problems = append(problems, under(fmt.Sprintf("otlp[%d]", i), err))
	}
	return errors.Join(problems...)
}

func (o OTLP) validate() error {
	problems := []error{
		o.checkEndpoint(),
		oneOf("protocol", cmp.Or(o.Protocol, "http"), "http", "http/protobuf", "grpc"),
		oneOf("traces", cmp.Or(o.Traces, "sampled"), "sampled", "all"),
		under("tls", checkFileNames(o.TLS.CAFile, o.TLS.CertFile, o.TLS.KeyFile)),
		under("headers", checkHeaders(o.Headers)),
	}
	if o.Name != "" && !destinationName.MatchString(o.Name) {
		problems = append(problems, errors.New("name must be 1 to 64 letters, digits, dots, dashes or underscores"))
	}
	if (o.TLS.CertFile == "") != (o.TLS.KeyFile == "") {
		problems = append(problems, errors.New("tls needs both cert_file and key_file"))
	}
	return cmp.Or(problems...)
}

// checkEndpoint never quotes the endpoint, which could hold a password.
func (o OTLP) checkEndpoint() error {
	u := o.URL()
	port, err := strconv.ParseUint(cmp.Or(u.Port(), "443"), 10, 16)
	switch {
	case o.Endpoint == "":
		return errors.New("endpoint is required")
	case (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || err != nil || port == 0:
		return errors.New("endpoint must be a URL such as http://tempo:4318, or a host and port")
	case u.User != nil || strings.ContainsAny(o.Endpoint, "?#"):
		return errors.New("endpoint must not hold credentials, a query or a fragment: use headers")
	case o.GRPC() && (u.Port() == "" || strings.Trim(u.Path, "/") != ""):
		return errors.New("a gRPC endpoint has a port and no path, such as http://tempo:4317; for HTTP, give a URL and protocol: http")
	case u.Scheme == "https" && o.TLS.Insecure:
		return errors.New("tls.insecure turns TLS off, and the endpoint is https: for a private authority, set tls.ca_file")
	case u.Scheme == "http" && o.TLS.CAFile+o.TLS.CertFile != "":
		return errors.New("tls names files, and the endpoint does not use TLS: make it https")
	}
	return nil
}

// checkHeaders quotes only names that are well formed, since a slip can make a secret part of one.
func checkHeaders(headers map[string]configopaque.String) error {
	for name, value := range headers {
		switch {
		case !headerName.MatchString(name):
			return errors.New("a name must be letters, digits, dots, dashes or underscores: write NAME: VALUE")
		case value == "":
			return errors.New("a value is empty: write NAME: VALUE")
		case strings.ContainsFunc(string(value), func(r rune) bool { return r < ' ' || r >= unicode.MaxASCII }):
			return fmt.Errorf("the value of %s must be one line of ASCII", name)
		case slices.Contains([]string{"content-type", "content-encoding", "content-length"}, strings.ToLower(name)):
			return fmt.Errorf("%s is written by the exporter", name)
		}
	}
	return nil
}

// OTLPClientTLS returns the outbound settings with those of the destination at an index.
func (c *Config) OTLPClientTLS(i int) (configtls.ClientConfig, error) {
	own, outbound := c.OTLP[i].TLS, c.TLS
	if own.CertFile != "" {
		outbound.Client = &ClientCertificate{own.CertFile, own.KeyFile}
	}
	settings, err := outbound.clientSettings()
	err = errors.Join(err, trust(&settings, "ca_file", own.CAFile))
	return settings, err
}

func (c *Config) checkOTLPFiles(ctx context.Context) error {
	for i := range c.OTLP {
		settings, err := c.OTLPClientTLS(i)
		if err == nil {
			_, err = settings.LoadTLSConfig(ctx)
		}
		if err != nil {
			return under(fmt.Sprintf("otlp[%d].tls", i), err)
		}
	}
	return nil
}
