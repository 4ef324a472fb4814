// Package dsn reads connection strings without ever quoting them: in one that cannot be parsed, any part may be the password.
package dsn

import (
	"cmp"
	"crypto/tls"
	"errors"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/gputoll/gputoll/internal/transport/outbound"
)

// ConnectTimeout holds unless the connection string has its own.
const ConnectTimeout = 10 * time.Second

var namesCertificate = regexp.MustCompile(`\bsslcert\s*=`)

var errPostgres = errors.New("the connection string is not valid, or names a file that cannot be read: " +
	"write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded")

// Postgres is how to reach a PostgreSQL database.
type Postgres struct {
	Config *pgx.ConnConfig
	// PrismaSchema is where LiteLLM has its tables, or "".
	PrismaSchema string
	// ownCertificate is set when the connection string names a client certificate.
	ownCertificate bool
}

// ParsePostgres also takes LiteLLM's own DATABASE_URL.
func ParsePostgres(text string) (*Postgres, error) {
	if strings.TrimSpace(text) == "" || SplitsPassword(text) {
		return nil, errPostgres
	}
	text, prisma, err := cutPrismaTLS(text)
	if err != nil {
		return nil, err
	}
	config, err := pgx.ParseConfig(text)
	if err != nil {
		return nil, errPostgres
	}
	if err := prisma.apply(&config.Config); err != nil {
		return nil, err
	}
	ownCertificate := prisma.identity != "" || namesCertificate.MatchString(text) || os.Getenv("PGSSLCERT") != ""
	p := &Postgres{config, config.RuntimeParams["schema"], ownCertificate}
	for _, option := range prismaOptions {
		delete(config.RuntimeParams, option)
	}
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "gputoll")
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, ConnectTimeout)
	return p, nil
}

// UseTLS supplies the authorities and the client certificate where the connection string names none.
// Its sslmode still decides whether the server is verified.
func (p *Postgres) UseTLS(secure *tls.Config) {
	for _, host := range attempts(&p.Config.Config) {
		attempt := host.TLSConfig
		if attempt == nil {
			continue
		}
		// In place, because the check of verify-ca reads this very struct.
		attempt.RootCAs = cmp.Or(attempt.RootCAs, secure.RootCAs)
		if !p.ownCertificate {
			attempt.GetClientCertificate = secure.GetClientCertificate
		}
	}
}

// attempts are the ways to connect, in the order that pgx tries them.
func attempts(config *pgconn.Config) []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
}

// SplitsPassword reports whether an unescaped character would move part of a
// URL's password into the host or the database's name, which errors quote.
func SplitsPassword(text string) bool {
	_, rest, isURL := strings.Cut(text, "://")
	return isURL && (strings.Count(rest, "@") > 1 || outbound.SplitsPassword(text))
}
