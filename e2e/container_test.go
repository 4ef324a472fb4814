//go:build live

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// runTool runs a program in the repository's root. An error holds all that it printed.
func runTool(t *testing.T, env []string, program string, args ...string) (stdout string, err error) {
	t.Helper()
	_, err = exec.LookPath(program)
	require.NoError(t, err, ".ci/install installs it")
	cmd := exec.CommandContext(t.Context(), program, args...)
	var out, problems bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "..", append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}, env...), &out, &problems
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", program, err, &out, &problems)
	}
	return out.String(), nil
}

func mustRunTool(t *testing.T, env []string, program string, args ...string) string {
	t.Helper()
	stdout, err := runTool(t, env, program, args...)
	require.NoError(t, err)
	return stdout
}

func fileText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// container is what a runtime would give a process. No runtime is needed to act on it.
type container struct {
	command, env []string
	// mounts are the paths at which something is mounted.
	mounts []string
	// files are the texts in the mounts, by path.
	files map[string]string
}

// unpack moves the mounts to a temporary directory, and makes the further old, new replacements everywhere.
func (c container) unpack(t *testing.T, oldNew ...string) container {
	t.Helper()
	root := t.TempDir()
	for _, mount := range c.mounts {
		oldNew = append(slices.Clip(oldNew), mount, root+mount)
	}
	local := strings.NewReplacer(oldNew...)
	moved := container{files: make(map[string]string)}
	for path, text := range c.files {
		moved.files[path] = local.Replace(text)
		require.NoError(t, os.MkdirAll(filepath.Dir(root+path), 0o700))
		require.NoError(t, os.WriteFile(root+path, []byte(moved.files[path]), 0o600))
	}
	for _, word := range c.command {
		moved.command = append(moved.command, local.Replace(word))
	}
	for _, variable := range c.env {
		moved.env = append(moved.env, local.Replace(variable))
	}
	return moved
}

// flag returns the value of --name=VALUE or --name VALUE.
func (c container) flag(name string) string {
	words := strings.Fields(strings.ReplaceAll(strings.Join(c.command, " "), name+"=", name+" "))
	return words[slices.Index(words, name)+1]
}

// validate has one of our programs check its configuration, with nothing but the container's variables and files.
func (c container) validate(t *testing.T) {
	t.Helper()
	c = c.unpack(t)
	args := []string{"validate"}
	for i, arg := range c.command {
		if arg == "--config" {
			args = append(args, c.command[i:i+2]...)
		}
	}
	mustRunTool(t, c.env, filepath.Join(binDir, c.command[0]), args...)
}
