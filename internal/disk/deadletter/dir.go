package deadletter

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const suffix = ".letter"

// Dir is a directory of letters. Its methods are safe while a Store writes to it.
type Dir string

func (d Dir) path(id string) string { return filepath.Join(string(d), id+suffix) }

// IDs lists the letters, oldest first.
func (d Dir) IDs() ([]string, error) {
	entries, err := os.ReadDir(string(d))
	var ids []string
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), suffix); ok && entry.Type().IsRegular() {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// Read fails with fs.ErrNotExist when the letter has gone since it was listed.
func (d Dir) Read(id string) (Letter, error) {
	data, err := os.ReadFile(d.path(id))
	if err != nil {
		return Letter{}, err
	}
	return decode(data)
}

// Remove deletes a letter unless it has gone already.
func (d Dir) Remove(id string) error {
	if err := os.Remove(d.path(id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
