package spendlog

import (
	"github.com/jackc/pgx/v5"

	"github.com/gputoll/gputoll/internal/transport/dsn"
)

// Database is where LiteLLM keeps its spend logs.
type Database struct {
	*dsn.Postgres
	// table is quoted for SQL.
	table string
}

// NewDatabase reads a connection string, which may be LiteLLM's own DATABASE_URL. It does not connect.
func NewDatabase(connection string) (*Database, error) {
	server, err := dsn.ParsePostgres(connection)
	if err != nil {
		return nil, err
	}
	table := pgx.Identifier{tableName}
	if server.PrismaSchema != "" {
		table = pgx.Identifier{server.PrismaSchema, tableName}
	}
	// Named prepared statements would outlive their transaction, which a pooler may not allow.
	server.Config.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec
	return &Database{server, table.Sanitize()}, nil
}
