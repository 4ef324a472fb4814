package sighting

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/internal/disk/wire"
	"github.com/gputoll/gputoll/internal/model/attr"
)

// Caller is who made a call and how they labelled it.
type Caller struct {
	Team, TeamAlias string
	// Key is the hash of the API key, and KeyOwner the LiteLLM user it belongs to.
	Key, KeyAlias, KeyOwner string
	EndUser                 string
	Session                 string
	TraceName               string
	Tags                    []string
}

// Fields implements wire.Record. Other records embed these, so the list cannot grow.
func (c *Caller) Fields(codec *wire.Codec) {
	for _, field := range c.texts() {
		codec.String(field.value)
	}
	codec.Strings(&c.Tags)
}

type callerText struct {
	key   string
	value *string
}

func (c *Caller) texts() [8]callerText {
	return [...]callerText{
		{attr.Team, &c.Team},
		{attr.TeamAlias, &c.TeamAlias},
		{attr.Key, &c.Key},
		{attr.KeyAlias, &c.KeyAlias},
		{attr.KeyOwner, &c.KeyOwner},
		{attr.EndUser, &c.EndUser},
		{attr.Session, &c.Session},
		{attr.TraceName, &c.TraceName},
	}
}

// Fill takes from other what c lacks.
func (c *Caller) Fill(other *Caller) {
	theirs := other.texts()
	for i, field := range c.texts() {
		*field.value = cmp.Or(*field.value, *theirs[i].value)
	}
	if len(c.Tags) == 0 {
		c.Tags = other.Tags
	}
}

// CallerOf reads the caller from canonical attributes.
func CallerOf(attrs pcommon.Map) Caller {
	var c Caller
	fields := c.texts()
	for key, value := range attrs.All() {
		if key == attr.Tags {
			c.Tags = TagsOf(value)
			continue
		}
		for _, field := range fields {
			if field.key == key {
				*field.value = Clip(value.Str())
			}
		}
	}
	return c
}

// Stamp writes the caller to canonical attributes that are not set yet.
func (c *Caller) Stamp(attrs pcommon.Map) {
	for _, field := range c.texts() {
		if *field.value != "" && attr.Str(attrs, field.key) == "" {
			attrs.PutStr(field.key, *field.value)
		}
	}
	if _, has := attrs.Get(attr.Tags); !has {
		attr.PutStrings(attrs, attr.Tags, c.Tags)
	}
}

// TagsOf reads tags in the forms that Langfuse accepts: an array, a JSON array or a comma list.
func TagsOf(value pcommon.Value) []string {
	var tags []string
	if value.Type() == pcommon.ValueTypeSlice {
		for _, item := range value.Slice().All() {
			tags = append(tags, item.AsString())
		}
	} else if json.Unmarshal([]byte(value.Str()), &tags) != nil {
		tags = strings.Split(value.Str(), ",")
	}
	return CleanTags(tags)
}

// CleanTags drops empty and repeated tags, and those past the limit.
func CleanTags(tags []string) []string {
	var clean []string
	for _, tag := range tags {
		tag = Clip(strings.TrimSpace(tag))
		if tag != "" && len(clean) < MaxTags && !slices.Contains(clean, tag) {
			clean = append(clean, tag)
		}
	}
	return clean
}

// IsZero reports whether nothing is known about the caller.
func (c *Caller) IsZero() bool {
	texts := c.texts()
	return len(c.Tags) == 0 && !slices.ContainsFunc(texts[:], func(field callerText) bool { return *field.value != "" })
}

// HashedKey hashes what LiteLLM did not: it leaves keys without the sk- prefix as they are.
func HashedKey(key string) string {
	isHash := len(key) == hex.EncodedLen(sha256.Size) && strings.Trim(key, "0123456789abcdef") == ""
	if key == "" || isHash || key == "litellm_proxy_master_key" {
		return key
	}
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:])
}
