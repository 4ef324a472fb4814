package bills

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/internal/model/glob"
	"github.com/gputoll/gputoll/internal/tabular"
)

// tags are in lower case, with keys as tagKey gives them.
type tags map[string]string

// awsPrefix is what AWS puts before the keys of a user's own tags.
var awsPrefix = regexp.MustCompile(`^(resourcetags/)?(user:)?`)

func tagKey(key string) string {
	return awsPrefix.ReplaceAllString(strings.ToLower(strings.TrimSpace(key)), "")
}

// parseTags reads a JSON object, BigQuery's list of keys and values, or key=value pairs.
func parseTags(text string) (tags, bool) {
	parsed := make(tags)
	set := func(key, value string) { parsed[tagKey(key)] = strings.ToLower(strings.TrimSpace(value)) }
	var object map[string]json.RawMessage
	var list []struct{ Key, Value string }
	switch {
	case json.Unmarshal([]byte(text), &object) == nil:
		for key, raw := range object {
			value := string(raw)
			_ = json.Unmarshal(raw, &value) // a number or a truth value stays as it is written
			set(key, value)
		}
	case json.Unmarshal([]byte(text), &list) == nil:
		for _, tag := range list {
			set(tag.Key, tag.Value)
		}
	case strings.Contains(text, `"`):
		return nil, false
	default:
		for pair := range strings.FieldsFuncSeq(strings.Trim(text, "{}"), func(r rune) bool { return r == ',' || r == ';' }) {
			key, value, _ := strings.Cut(pair, "=")
			set(key, value)
		}
	}
	return parsed, true
}

func (s *sheet) tag(r tabular.Row, key string) (string, error) {
	for _, column := range s.tags {
		written := text(r, column)
		parsed, ok := s.parsedTags.get(written)
		if !ok {
			if parsed, ok = parseTags(written); !ok {
				return "", r.Cell(column).Errorf(`%.60q is not tags such as {"pool": "h100"} or pool=h100`, written)
			}
			s.parsedTags.put(written, parsed)
		}
		if value := parsed[key]; value != "" {
			return value, nil
		}
	}
	return "", nil
}

// fits reports whether the cell of any column fits any pattern.
func fits(patterns []string, r tabular.Row, columns []int) bool {
	return slices.ContainsFunc(columns, func(column int) bool {
		value := strings.ToLower(text(r, column))
		return value != "" && slices.ContainsFunc(patterns, func(pattern string) bool { return glob.Match(strings.ToLower(pattern), value) })
	})
}

func (s *sheet) fitsRule(r tabular.Row, rule Rule) (bool, error) {
	if (len(rule.Resources) > 0 && !fits(rule.Resources, r, s.resources)) || (len(rule.Accounts) > 0 && !fits(rule.Accounts, r, s.accounts)) {
		return false, nil
	}
	for key, pattern := range rule.Tags {
		if value, err := s.tag(r, tagKey(key)); value == "" || !glob.Match(strings.ToLower(pattern), value) {
			return false, err
		}
	}
	return true, nil
}

// poolOf returns a row's pool, or else why it has none.
func (s *sheet) poolOf(r tabular.Row) (pool, whyNot string, err error) {
	if name := text(r, s.pool); name != "" {
		if pool = s.options.poolNamed(name); pool == "" {
			err = r.Cell(s.pool).Errorf("there is no pool named %.60q; the pools are: %s", name, strings.Join(s.options.Pools, ", "))
		}
		return pool, "", err
	}
	for _, rule := range s.options.Rules {
		if ok, err := s.fitsRule(r, rule); ok || err != nil {
			return rule.Pool, "", err
		}
	}
	name, err := s.tag(r, s.poolTag)
	if pool = s.options.poolNamed(name); pool != "" || err != nil {
		return pool, "", err
	}
	if name != "" {
		return "", fmt.Sprintf("the tag %s=%.60s names no pool", s.poolTag, name), nil
	}
	if s.options.Pool == "" && s.pool >= 0 && len(s.resources)+len(s.tags)+len(s.accounts) == 0 {
		return "", "", r.Cell(s.pool).Errorf("the pool is empty: fill it in, or remove the row")
	}
	return s.options.poolNamed(s.options.Pool), "no rule or tag gives it a pool", nil
}

// poolNamed disregards case, unless that fits several pools.
func (o *Options) poolNamed(name string) (pool string) {
	if slices.Contains(o.Pools, name) {
		return name
	}
	for _, candidate := range o.Pools {
		if strings.EqualFold(candidate, name) {
			if pool != "" {
				return ""
			}
			pool = candidate
		}
	}
	return pool
}

// describe says what a row is for, as a person would look for it.
func (s *sheet) describe(r tabular.Row) string {
	what := text(r, s.service)
	if !s.focus {
		what = cmp.Or(text(r, s.key()), what)
	}
	return fmt.Sprintf("%.80s", what)
}

// memo keeps what was worked out from the texts that an export repeats, in bounded memory.
type memo[T any] struct {
	values map[string]T
	bytes  int
}

func (m *memo[T]) get(text string) (T, bool) {
	value, ok := m.values[text]
	return value, ok
}

func (m *memo[T]) put(text string, value T) {
	const maxBytes, perEntry = 4 << 20, 256
	if m.bytes += len(text) + perEntry; m.values == nil || m.bytes > maxBytes {
		m.values, m.bytes = make(map[string]T), 0
	}
	m.values[strings.Clone(text)] = value
}
