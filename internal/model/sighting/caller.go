package sighting

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gputoll/gputoll/internal/model/attr"
)

// Caller is who made a call and how they labelled it. A text field needs an entry in callerTexts.
type Caller struct {
	// Organization is the id of the LiteLLM organization.
	Organization    string
	Team, TeamAlias string
	// Key is the hash of the API key, and KeyOwner the LiteLLM user it belongs to.
	Key, KeyAlias, KeyOwner string
	EndUser                 string
	Session                 string
	TraceName               string
	Tags                    []string
}

// callerText is a text field of Caller, with its number in sighting.proto and its canonical attribute.
type callerText struct {
	number protowire.Number
	key    string
	of     func(*Caller) *string
}

// CallerKeys returns the canonical attributes that describe a caller.
func CallerKeys() []string {
	keys := []string{attr.Tags}
	for _, text := range callerTexts {
		keys = append(keys, text.key)
	}
	return keys
}

// AppendCaller appends the protobuf encoding of c.
func AppendCaller(dst []byte, c *Caller) []byte { return callerMessage.append(dst, c) }

// Decode is the inverse of AppendCaller. It leaves the fields that data lacks as they are.
func (c *Caller) Decode(data string) error { return callerMessage.decode(data, c) }

// Fill takes from other what c lacks.
func (c *Caller) Fill(other *Caller) {
	for _, text := range callerTexts {
		if own := text.of(c); *own == "" {
			*own = *text.of(other)
		}
	}
	if len(c.Tags) == 0 {
		c.Tags = other.Tags
	}
}

// Read replaces c by what canonical attributes say.
func (c *Caller) Read(attrs pcommon.Map) {
	*c = Caller{}
	for key, value := range attrs.All() {
		if key == attr.Tags {
			c.Tags = TagsOf(value)
			continue
		}
		for i := range callerTexts {
			if text := &callerTexts[i]; text.key == key {
				*text.of(c) = Clip(value.Str())
			}
		}
	}
}

// Stamp writes the caller to canonical attributes that are not set yet.
func (c *Caller) Stamp(attrs pcommon.Map) {
	for _, text := range callerTexts {
		if value := *text.of(c); value != "" && attr.Str(attrs, text.key) == "" {
			attrs.PutStr(text.key, value)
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
	return len(c.Tags) == 0 && !slices.ContainsFunc(callerTexts, func(text callerText) bool { return *text.of(c) != "" })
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
