package outbound

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnAddressIsShownWithoutItsSecrets(t *testing.T) {
	const invalid = "an invalid address"
	for address, want := range map[string]string{
		"https://me:secret@host:1/a%20b?key=secret#secret": "https://host:1/a%20b",
		"http://secret@host":       "http://host",
		"http://me:se@cret@host/":  "http://host/",
		"http://me:12/secret@host": invalid,
		"http://me:12?secret@host": invalid,
		"http://me:#secret@host":   invalid,
		"http://me:se%cret@host":   invalid,
		"me:secret@host":           invalid,
	} {
		assert.Equal(t, want, Shown(address), address)
	}
}
