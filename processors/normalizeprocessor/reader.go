package normalizeprocessor

import (
	"maps"
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/processors/normalizeprocessor/internal/pyrepr"
)

// place is a node in the tree of a table's paths.
type place struct {
	inside map[string]*place
	// rank is the 1-based position of this place in its field's list, and 0 for a place that is only passed through.
	rank  int
	field field
}

func newTree(paths [fieldCount][]string) *place {
	root := &place{}
	for f, list := range paths {
		for i, path := range list {
			node := root
			for key := range strings.SplitSeq(path, "/") {
				node = node.child(key)
			}
			node.field, node.rank = field(f), i+1
		}
	}
	for key, node := range maps.Clone(root.inside) {
		if name, ok := strings.CutPrefix(key, "metadata."); ok {
			root.child("metadata").child(name)
			root.inside["metadata"].inside[name], root.inside[observed+name] = node, node
		}
	}
	return root
}

func withCallerPaths(paths [fieldCount][]string) [fieldCount][]string {
	for i, text := range callerPaths {
		paths[firstCallerField+field(i)] = text.paths
	}
	return paths
}

// withAuthenticated adds the places of who pays, with a prefix in place of "metadata.".
func withAuthenticated(paths [fieldCount][]string, prefix string) [fieldCount][]string {
	for i, text := range callerPaths {
		for _, path := range text.paths {
			if name, is := strings.CutPrefix(path, "metadata.user_api_key_"); is && text.key != attr.EndUser {
				paths[firstCallerField+field(i)] = []string{prefix + "user_api_key_" + name}
			}
		}
	}
	return paths
}

func (p *place) child(key string) *place {
	if p.inside == nil {
		p.inside = make(map[string]*place)
	}
	if p.inside[key] == nil {
		p.inside[key] = &place{}
	}
	return p.inside[key]
}

var (
	gatewayTree = newTree(withCallerPaths(gatewayPaths))
	rawTree     = newTree(withAuthenticated(rawPaths, "metadata."))
	noteTree    = newTree(withAuthenticated(notePaths, ""))
	engineTree  = newTree(enginePaths)
)

// facts are the best value found so far for each field, as text.
type facts struct {
	text [fieldCount]string
	rank [fieldCount]int
	// cut is set where the text is a part of a larger attribute.
	cut           [fieldCount]bool
	tags, keyTags []string
}

// read makes one pass over the attributes. name maps an attribute's key to its name in the tree.
func (f *facts) read(attrs pcommon.Map, tree *place, name func(string) string) {
	for key, value := range attrs.All() {
		node := tree.inside[name(key)]
		switch {
		case node == nil:
		case node.rank == 0:
			f.readNested(node, pyrepr.Value(value.AsString()))
		case node.field == tags && strings.HasPrefix(value.Str(), "['"):
			f.offerTags(node, listOf(pyrepr.Value(value.Str())))
		case node.field == tags:
			f.offerTags(node, sighting.TagsOf(value))
		default:
			f.offer(node, value.AsString(), false)
		}
	}
}

func (f *facts) readNested(parent *place, dict pyrepr.Value) {
	for key, value := range dict.Fields() {
		node := parent.inside[key]
		switch {
		case node == nil:
		case node.rank == 0:
			f.readNested(node, value)
		case node.field == tags:
			f.offerTags(node, listOf(value))
		case node.field == traceMetadata && value.Text() == "":
			f.offer(node, string(value), true)
		case node.field == keyTags:
			f.keyTags = listOf(value)
		default:
			f.offer(node, value.Text(), true)
		}
	}
}

func listOf(value pyrepr.Value) []string {
	list := strings.Split(value.Text(), ",")
	for item := range value.Items() {
		list = append(list, item.Text())
	}
	return sighting.CleanTags(list)
}

func (f *facts) better(node *place) bool {
	return f.rank[node.field] == 0 || node.rank < f.rank[node.field]
}

// offer ignores "None", which is how LiteLLM and vLLM write a missing value.
func (f *facts) offer(node *place, text string, cut bool) {
	if text != "" && text != "None" && f.better(node) {
		f.text[node.field], f.rank[node.field], f.cut[node.field] = text, node.rank, cut
	}
}

func (f *facts) offerTags(node *place, list []string) {
	if len(list) > 0 && f.better(node) {
		f.tags, f.rank[tags] = list, node.rank
	}
}

// put sets a canonical attribute, or removes it when the span has no usable value for it.
func (f *facts) put(attrs pcommon.Map, key string, from field) {
	if f.text[from] == "" {
		attrs.Remove(key)
		return
	}
	text := sighting.Clip(f.text[from])
	if f.cut[from] || len(f.text[from]) > sighting.MaxText {
		text = strings.Clone(text) // lets go of the large attribute
	}
	attrs.PutStr(key, text)
}

func (f *facts) putTokens(attrs pcommon.Map) {
	for _, count := range [...]struct {
		key  string
		from field
	}{
		{attr.InputTokens, inputTokens},
		{attr.CachedTokens, cachedTokens},
		{attr.OutputTokens, outputTokens},
		{attr.ReasoningTokens, reasoningTokens},
	} {
		if f.text[count.from] == "" {
			continue
		}
		n, err := strconv.ParseFloat(f.text[count.from], 64)
		if err != nil || !(n >= 0 && n <= sighting.MaxTokens) {
			n = -1 // later stages set the usage aside and count it
		}
		attrs.PutInt(count.key, int64(n))
	}
	for _, old := range oldTokenNames {
		attrs.Remove(old)
	}
}
