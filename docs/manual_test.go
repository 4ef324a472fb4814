package docs_test

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

var (
	repository = os.DirFS("..")
	notInSlug  = regexp.MustCompile(`[^\pL\pN _-]`)
	// mention is a page's path in a message, a comment or a configuration file.
	mention = regexp.MustCompile(`(?:^|[^\w/])(docs/[\w/-]+\.md(?:#[\w-]+)?)`)
)

// page is a Markdown file's links, and its anchors as GitHub makes them.
type page struct {
	links   []string
	anchors map[string]bool
}

func readPage(t *testing.T, name string) page {
	t.Helper()
	source, err := fs.ReadFile(repository, name)
	require.NoError(t, err)
	p := page{anchors: make(map[string]bool)}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	require.NoError(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := node.(type) {
		case *ast.Link:
			p.links = append(p.links, string(n.Destination))
		case *ast.Image:
			p.links = append(p.links, string(n.Destination))
		case *ast.Heading:
			slug := strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(string(n.Lines().Value(source))), ""), " ", "-")
			anchor := slug
			for repeat := 1; p.anchors[anchor]; repeat++ {
				anchor = fmt.Sprintf("%s-%d", slug, repeat)
			}
			p.anchors[anchor] = true
		}
		return ast.WalkContinue, nil
	}))
	return p
}

// sourceFiles leaves out what is built, fetched or recorded.
func sourceFiles(t *testing.T) (names []string) {
	t.Helper()
	skipped := regexp.MustCompile(`^(\..+|bin|dist|testdata|node_modules)$`)
	require.NoError(t, fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && skipped.MatchString(entry.Name()):
			return fs.SkipDir
		case entry.Type().IsRegular():
			names = append(names, name)
		}
		return err
	}))
	return names
}

func TestEveryLinkAndMentionOfAPageResolves(t *testing.T) {
	t.Parallel()
	pages := make(map[string]page)
	read := func(name string) page {
		if _, ok := pages[name]; !ok {
			pages[name] = readPage(t, name)
		}
		return pages[name]
	}
	check := func(from, dir, link string) {
		target, err := url.Parse(link)
		require.NoError(t, err, from)
		if target.IsAbs() {
			return
		}
		name := from
		if target.Path != "" {
			name = path.Join(dir, target.Path)
		}
		if _, err := fs.Stat(repository, name); err != nil {
			t.Errorf("%s: %s leads to no file", from, link)
		} else if target.Fragment != "" && !read(name).anchors[target.Fragment] {
			t.Errorf("%s: %s leads to no heading", from, link)
		}
	}
	for _, name := range sourceFiles(t) {
		switch path.Ext(name) {
		case ".md":
			for _, link := range read(name).links {
				check(name, path.Dir(name), link)
			}
		case ".go", ".js", ".yaml", ".tmpl", ".txt", ".env":
			if strings.HasSuffix(name, "_test.go") {
				continue
			}
			source, err := fs.ReadFile(repository, name)
			require.NoError(t, err)
			for _, found := range mention.FindAllSubmatch(source, -1) {
				check(name, ".", string(found[1]))
			}
		}
	}
}

func TestTheREADMEListsEveryPage(t *testing.T) {
	t.Parallel()
	readme, err := fs.ReadFile(repository, "README.md")
	require.NoError(t, err)
	_, manual, _ := strings.Cut(string(readme), "\n## Manual\n")
	names, err := fs.Glob(repository, "docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		assert.Contains(t, manual, "("+name+")", "the README's table lacks %s", name)
	}
}
