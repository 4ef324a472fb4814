package doctor

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// value is a part of LiteLLM's configuration, read as Python reads it: the last of two equal keys wins,
// and yes and on are true. Nothing in it may be printed, because any of it can be a secret.
type value struct{ node *yaml.Node }

func valueOf(node *yaml.Node) value {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Tag == "!!null" {
		return value{}
	}
	return value{node}
}

func (v value) is(kind yaml.Kind) bool { return v.node != nil && v.node.Kind == kind }

func (v value) get(key string) value {
	found, _ := v.lookup(key, map[*yaml.Node]bool{})
	return found
}

func (v value) lookup(key string, seen map[*yaml.Node]bool) (value, bool) {
	if !v.is(yaml.MappingNode) || seen[v.node] {
		return value{}, false
	}
	seen[v.node] = true
	var merged []value
	for i := len(v.node.Content) - 2; i >= 0; i -= 2 {
		name, content := v.node.Content[i], valueOf(v.node.Content[i+1])
		if name.Tag == "!!merge" {
			merged = append(merged, content.list()...)
		} else if valueOf(name).text() == key {
			return content, true
		}
	}
	for _, parent := range merged {
		if found, ok := parent.lookup(key, seen); ok {
			return found, true
		}
	}
	return value{}, false
}

// list takes anything but a sequence as a list of one.
func (v value) list() (items []value) {
	if v.node == nil {
		return nil
	}
	if !v.is(yaml.SequenceNode) {
		return []value{v}
	}
	for _, item := range v.node.Content {
		items = append(items, valueOf(item))
	}
	return items
}

func (v value) text() string {
	if !v.is(yaml.ScalarNode) {
		return ""
	}
	return v.node.Value
}

// boolean reports false for isBool where Python would see a string, as with a quoted "true".
func (v value) boolean() (truth, isBool bool) {
	if !v.is(yaml.ScalarNode) || (v.node.Style != 0 && v.node.Tag != "!!bool") {
		return false, false
	}
	truth = slices.Contains([]string{"true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON"}, v.text())
	return truth, truth || slices.Contains([]string{"false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF"}, v.text())
}

// proxyConfig is a config.yaml followed by the files that it includes.
type proxyConfig []value

// section comes whole from the last file that has it: LiteLLM does not merge sections.
func (p proxyConfig) section(name string) value {
	for _, file := range slices.Backward(p) {
		if section, ok := file.lookup(name, map[*yaml.Node]bool{}); ok {
			return section
		}
	}
	return value{}
}

func readProxyConfig(path string) (proxyConfig, error) {
	root, err := readYAML(path)
	if err != nil {
		return nil, err
	}
	files := proxyConfig{root}
	for i, include := range root.get("include").list() {
		name := include.text()
		if !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(path), name)
		}
		file, err := readYAML(name)
		if err != nil {
			return nil, fmt.Errorf("include[%d]: %w", i, err)
		}
		files = append(files, file)
	}
	sections := []string{"litellm_settings", "general_settings", "router_settings", "environment_variables"}
	for _, name := range sections {
		if section := files.section(name); section.node != nil && !section.is(yaml.MappingNode) {
			return nil, fmt.Errorf("line %d: %s must hold keys and values", section.node.Line, name)
		}
	}
	if !slices.ContainsFunc(append(sections, "model_list"), func(name string) bool { return files.section(name).node != nil }) {
		return nil, errors.New("it has no model_list, litellm_settings or general_settings at its top level")
	}
	return files, nil
}

// readYAML leaves the path out of its errors, as that of an included file comes from the configuration.
func readYAML(path string) (value, error) {
	const maxBytes = 16 << 20
	var text []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(file, maxBytes+1))
	}
	if err != nil {
		return value{}, errors.Unwrap(err)
	}
	if len(text) > maxBytes {
		return value{}, errors.New("it is larger than 16 MiB")
	}
	// YAML takes these for a part of the key, which would hide the setting from LiteLLM as well.
	if at := oddIndent.FindIndex(text); at != nil {
		return value{}, fmt.Errorf("line %d is indented with non-breaking spaces", bytes.Count(text[:at[0]], []byte("\n"))+1)
	}
	var document, second yaml.Node
	parser := yaml.NewDecoder(bytes.NewReader(text))
	if err := parser.Decode(&document); errors.Is(err, io.EOF) {
		return value{}, nil
	} else if err != nil {
		return value{}, syntaxError(err, text)
	}
	if err := parser.Decode(&second); !errors.Is(err, io.EOF) {
		return value{}, errors.New("it holds more than one YAML document")
	}
	return valueOf(document.Content[0]), nil
}

var (
	oddIndent = regexp.MustCompile(`(?m)^ *\x{a0}[ \x{a0}]*[\w-]+[: ]`)
	errorLine = regexp.MustCompile(`^yaml: (line \d+):`)
)

// syntaxError keeps only the line, because the parser's message can quote the file.
func syntaxError(err error, text []byte) error {
	message := "it is not valid YAML"
	if line := errorLine.FindStringSubmatch(err.Error()); line != nil {
		message += " near " + line[1]
	}
	switch {
	case strings.Contains(err.Error(), "UTF-8"):
		message += " (save it as UTF-8)"
	case bytes.Contains(text, []byte("```")):
		message += " (remove the Markdown fence)"
	case bytes.Contains(text, []byte("\u00a0")):
		message += " (replace its non-breaking spaces with plain ones)"
	case bytes.Contains(text, []byte("\n\t")):
		message += " (indent with spaces, not tabs)"
	}
	return errors.New(message)
}
