//go:build integration

package postgres_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"database/sql"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/lease"
	"github.com/gputoll/gputoll/costsvc/store/postgres"
	"github.com/gputoll/gputoll/costsvc/store/records"
	"github.com/gputoll/gputoll/internal/testutil/servertest"
)

// holderVariable makes the test binary a replica that stays in its migration until its input ends.
const holderVariable = "GPUTOLL_TEST_MIGRATING"

func TestMain(m *testing.M) {
	dsn := os.Getenv(holderVariable)
	if dsn == "" {
		os.Exit(m.Run())
	}
	d, err := postgres.New(dsn, &tls.Config{})
	if err == nil {
		err = d.Migrate(context.Background(), func(context.Context) error {
			fmt.Println("migrating")
			_, err := io.ReadAll(os.Stdin)
			return err
		})
	}
	fmt.Println(err)
}

func TestServersMigrateOneReplicaAtATimeThroughASmallPool(t *testing.T) {
	for _, connections := range []int{1, 2} {
		t.Run(fmt.Sprint(connections, " server connections"), func(t *testing.T) {
			t.Parallel()
			dsn := servertest.StartPgBouncer(t, servertest.StartPostgres(t, nil).Address(), connections)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			const replicas, turns = 6, records.Cursor("turns")
			var starting sync.WaitGroup
			for range replicas {
				d := newDatabase(t, dsn)
				starting.Go(func() {
					// Two at once would read the same number.
					assert.NoError(t, d.Migrate(ctx, func(ctx context.Context) error {
						taken, err := turns.Read(ctx, d.Reader)
						if err != nil {
							return err
						}
						return records.InTransaction(ctx, d.Writer, func(tx *sql.Tx) error { return turns.Advance(ctx, tx, taken+1) })
					}))
				})
			}
			starting.Wait()
			taken, err := turns.Read(ctx, newDatabase(t, dsn).Reader)
			require.NoError(t, err)
			require.EqualValues(t, replicas, taken)
		})
	}
}

func TestServersKeepALongMigrationExclusiveUntilItsReplicaIsKilled(t *testing.T) {
	t.Parallel()
	dsn := servertest.StartPgBouncer(t, servertest.StartPostgres(t, nil).Address(), 1)
	holder := exec.CommandContext(t.Context(), os.Args[0])
	holder.Env = append(os.Environ(), holderVariable+"="+dsn)
	_, err := holder.StdinPipe()
	require.NoError(t, err)
	output, err := holder.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, holder.Start())
	t.Cleanup(func() { _ = holder.Wait() })
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "migrating\n", line)

	// The server's clock ends a lease, so this has to outlast a term in real time.
	var killed atomic.Bool
	defer time.AfterFunc(lease.Term*3/2, func() {
		killed.Store(true)
		assert.NoError(t, holder.Process.Kill())
	}).Stop()
	ctx, cancel := context.WithTimeout(t.Context(), 5*lease.Term)
	defer cancel()
	var afterTheKill bool
	require.NoError(t, newDatabase(t, dsn).Migrate(ctx, func(context.Context) error { afterTheKill = killed.Load(); return nil }))
	require.True(t, afterTheKill)
}
