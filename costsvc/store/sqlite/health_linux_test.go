package sqlite_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
)

// inOwnMounts runs the test again in a process whose mounts end with it. It reports whether this is that process.
func inOwnMounts(t *testing.T) bool {
	t.Helper()
	const variable = "GPUTOLL_TEST_OWN_MOUNTS"
	if os.Getenv(variable) != "" {
		return true
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), variable+"=1"), &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	output, err := cmd.CombinedOutput()
	if errors.Is(err, os.ErrPermission) {
		t.Skip("mounting a file system needs root")
	}
	require.NoError(t, err, "%s", output)
	return false
}

func TestPingFailsWhileTheDiskIsFull(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	dir := t.TempDir()
	require.NoError(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=32m,nr_inodes=32"))
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	_, s := ledgertest.Open(t, dir)
	other := filepath.Join(dir, "other")
	recovers := func() {
		require.NoError(t, os.RemoveAll(other))
		require.NoError(t, s.Ping(t.Context()))
		require.NoError(t, saveRandom(t, s, 1<<20))
	}
	recovers()

	require.ErrorIs(t, os.WriteFile(other, make([]byte, 32<<20), 0o600), syscall.ENOSPC)
	require.ErrorContains(t, s.Ping(t.Context()), "is full", "another file filled it, and no write has failed yet")
	recovers()

	require.NoError(t, os.WriteFile(other, make([]byte, 16<<20), 0o600))
	var err error
	for err == nil {
		err = saveRandom(t, s, 1<<20)
	}
	require.ErrorContains(t, err, "disk is full")
	require.ErrorContains(t, s.Ping(t.Context()), "is full", "the ledger filled it")
	recovers()

	// Like a quota, a lack of inodes does not show in the free bytes.
	for err = os.Mkdir(other, 0o700); err == nil; {
		_, err = os.MkdirTemp(other, "")
	}
	require.ErrorIs(t, s.Ping(t.Context()), syscall.ENOSPC)
	recovers()
}
