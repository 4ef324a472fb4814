package clickhouse

import (
	"context"
	"strings"
	"text/template"
)

// topology is how the database is replicated, which decides how its tables are made.
type topology struct {
	cluster string
	// replicated is set for the database engine Replicated, and cloud for ClickHouse Cloud. Both pass DDL on, and choose Keeper's paths, by themselves.
	replicated, cloud bool
}

func (d *Database) findTopology(ctx context.Context) error {
	return d.oneRow(ctx, `SELECT toBool(engine = 'Replicated'),
		toBool(engine = 'Shared' OR (SELECT count() FROM system.settings WHERE name = 'cloud_mode' AND value = '1') > 0)
		FROM system.databases WHERE name = currentDatabase()`, nil, &d.topology.replicated, &d.topology.cloud)
}

func (t topology) onCluster() string {
	if t.cluster == "" || t.replicated || t.cloud {
		return ""
	}
	return "ON CLUSTER '" + t.cluster + "'"
}

func (t topology) replacing(version string) string {
	switch {
	case t.replicated && !t.cloud:
		return "ENGINE = ReplicatedReplacingMergeTree(" + version + ")"
	case t.onCluster() != "":
		// The path has no shard: every server holds the whole ledger.
		return "ENGINE = ReplicatedReplacingMergeTree('/clickhouse/gputoll/{database}/{table}', '{shard}-{replica}', " + version + ")"
	default: // which Cloud turns into its shared engine
		return "ENGINE = ReplacingMergeTree(" + version + ")"
	}
}

func (t topology) settings() string {
	if t.cloud { // it has no disk to sync, and lets few settings be changed
		return "SETTINGS min_bytes_for_wide_part = 10485760"
	}
	// PostgreSQL lets go of sightings once they are here.
	return "SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1"
}

// render returns a migration's statements.
func (t topology) render(text string) (statements []string, err error) {
	parsed, err := template.New("").Funcs(template.FuncMap{"on_cluster": t.onCluster, "replacing": t.replacing, "settings": t.settings}).Parse(text)
	var sql strings.Builder
	if err == nil {
		err = parsed.Execute(&sql, nil)
	}
	if err != nil {
		return nil, err
	}
	for statement := range strings.SplitSeq(sql.String(), ";") {
		if strings.TrimSpace(statement) != "" {
			statements = append(statements, statement)
		}
	}
	return statements, nil
}
