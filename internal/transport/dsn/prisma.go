package dsn

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"software.sslmate.com/src/go-pkcs12"
)

// prismaOptions are in LiteLLM's DATABASE_URL for its own client. PostgreSQL would refuse them.
var prismaOptions = []string{
	"schema", "pgbouncer", "statement_cache_size", "socket_timeout", "sslaccept", "sslidentity",
	"connection_limit", "pool_timeout", "max_connection_lifetime", "max_idle_connection_lifetime",
}

// prismaTLS is what a URL says about TLS in Prisma's terms.
type prismaTLS struct {
	// authority is a file of PEM, and identity one of PKCS#12 with a client's certificate and key.
	authority, identity, password string
	strict                        bool
}

// cutPrismaTLS returns the connection string as libpq would have it.
//
// For Prisma sslcert is the server's authority. For libpq it is the client's certificate, and has a key
// that may come from the environment. So it is Prisma's only where libpq's reading fails.
func cutPrismaTLS(text string) (string, prismaTLS, error) {
	base, query, _ := strings.Cut(text, "?")
	if !strings.HasPrefix(base, "postgres://") && !strings.HasPrefix(base, "postgresql://") {
		return text, prismaTLS{}, nil
	}
	values, _ := url.ParseQuery(query) // pgx judges the syntax
	p := prismaTLS{identity: values.Get("sslidentity"), password: values.Get("sslpassword")}
	if p.identity != "" && values.Get("sslkey") != "" {
		return "", p, errors.New("the connection string names two client certificates: leave out sslidentity or sslkey")
	}
	if values.Has("sslcert") && !values.Has("sslkey") {
		if _, err := pgconn.ParseConfig(text); err != nil {
			p.authority = values.Get("sslcert")
			others := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool { return strings.HasPrefix(pair, "sslcert=") })
			text = strings.TrimSuffix(base+"?"+strings.Join(others, "&"), "?")
		}
	}
	// Prisma takes an unknown value for strict. Without one of its files sslmode alone decides, as installations rely on.
	p.strict = (p.authority != "" || p.identity != "") && values.Has("sslaccept") && values.Get("sslaccept") != "accept_invalid_certs"
	return text, p, nil
}

func (p prismaTLS) apply(config *pgconn.Config) error {
	for _, attempt := range attempts(config) {
		if attempt.TLSConfig == nil {
			continue
		}
		if err := p.secure(attempt.TLSConfig, attempt.Host); err != nil {
			return err
		}
	}
	// pgx would go on in plain text after it has refused a certificate.
	secured := slices.DeleteFunc(attempts(config), func(attempt *pgconn.FallbackConfig) bool { return attempt.TLSConfig == nil })
	if p.strict && len(secured) > 0 {
		config.Host, config.Port, config.TLSConfig, config.Fallbacks = secured[0].Host, secured[0].Port, secured[0].TLSConfig, secured[1:]
	}
	return nil
}

func (p prismaTLS) secure(config *tls.Config, host string) error {
	if p.strict {
		config.InsecureSkipVerify, config.ServerName = false, host
	}
	if p.authority != "" {
		if err := p.trust(config); err != nil {
			return fmt.Errorf("sslcert: %w (without sslkey it names the server's authority, as in Prisma)", err)
		}
	}
	if p.identity == "" {
		return nil
	}
	// Read for each connection, so that a renewed file is used.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return p.readIdentity() }
	_, err := p.readIdentity()
	return err
}

// trust adds the authority to those of sslrootcert, or else to the system's.
func (p prismaTLS) trust(config *tls.Config) error {
	pem, err := readFile(p.authority)
	if err == nil && config.RootCAs == nil {
		config.RootCAs, err = x509.SystemCertPool()
	}
	if err == nil && !config.RootCAs.AppendCertsFromPEM(pem) {
		return errors.New("the file has no certificate in PEM")
	}
	return err
}

func (p prismaTLS) readIdentity() (*tls.Certificate, error) {
	data, err := readFile(p.identity)
	if err != nil {
		return nil, fmt.Errorf("sslidentity: %w", err)
	}
	key, leaf, chain, err := pkcs12.DecodeChain(data, p.password)
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return nil, errors.New("sslidentity: sslpassword does not open the file")
	} else if err != nil {
		return nil, fmt.Errorf("sslidentity: the file is not PKCS#12 with a certificate and its key: %w", err)
	}
	identity := &tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf}
	for _, issuer := range chain {
		identity.Certificate = append(identity.Certificate, issuer.Raw)
	}
	return identity, nil
}

// readFile leaves the path out of its error, as it is part of the connection string.
func readFile(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, failed.Err
	}
	return data, err
}
