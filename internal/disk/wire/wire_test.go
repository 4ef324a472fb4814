package wire

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type older struct {
	ID    [4]byte
	Count int64
	Name  string
}

func (r *older) Fields(c *Codec) {
	c.ID(r.ID[:])
	c.Int(&r.Count)
	c.String(&r.Name)
}

type newer struct {
	older
	Done bool
	Took time.Duration
	Tags []string
}

func (r *newer) Fields(c *Codec) {
	r.older.Fields(c)
	c.Bool(&r.Done)
	c.Duration(&r.Took)
	c.Strings(&r.Tags)
}

var sample = &newer{older{[4]byte{1, 2, 3, 4}, 300, "a"}, true, -1, []string{"x", ""}}

func TestFormatIsStable(t *testing.T) {
	assert.Equal(t, "\x09\x07\x01\x02\x03\x04\xac\x02\x01a", string(Encode([]*older{&sample.older})))
}

func TestFieldsCanBeAppended(t *testing.T) {
	backward, err := Decode[older](string(Encode([]*newer{sample, {}})))
	require.NoError(t, err)
	assert.Equal(t, []*older{&sample.older, {}}, backward)
	forward, err := Decode[newer](string(Encode(backward)))
	require.NoError(t, err)
	assert.Equal(t, []*newer{{older: sample.older}, {}}, forward)
}

func TestCutRecordIsCorrupt(t *testing.T) {
	data := string(Encode([]*newer{sample}))
	for length := 1; length < len(data); length++ {
		_, err := Decode[newer](data[:length])
		require.ErrorIs(t, err, ErrCorrupt)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(string(Encode([]*newer{sample, {}})))
	f.Add("\x02\x20\xff")
	f.Add("\x02\x20\x00")
	f.Fuzz(func(t *testing.T, data string) {
		records, err := Decode[newer](data)
		if err != nil {
			require.ErrorIs(t, err, ErrCorrupt)
			return
		}
		again, err := Decode[newer](string(Encode(records)))
		require.NoError(t, err)
		require.Equal(t, Encode(records), Encode(again))
	})
}

type wide [70]int64

func (w *wide) Fields(c *Codec) {
	for i := range w {
		c.Int(&w[i])
	}
}

func TestFieldsPastTheMaskAreKept(t *testing.T) {
	want := []*wide{{63: 1, 64: 2, 69: -3}, {}, {0: 4, 65: 5}}
	got, err := Decode[wide](string(Encode(want)))
	require.NoError(t, err)
	assert.Equal(t, want, got)
}
