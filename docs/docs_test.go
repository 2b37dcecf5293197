package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

var (
	codeBlock = regexp.MustCompile("(?s)```(go|python)\n(.*?)```")
	link      = regexp.MustCompile(`\]\(([^):#]+)[#)]`)
)

func squeeze(code string) string { return strings.Join(strings.Fields(code), " ") }

// Each code block is an excerpt of a file that tests compile or run, and each link leads somewhere.
func TestPages(t *testing.T) {
	root := os.DirFS("..")
	read := func(name string) string {
		text, err := fs.ReadFile(root, name)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	var examples string
	files, _ := fs.Glob(root, "adam/example*_test.go")
	pythonTests, _ := fs.Glob(root, "adam/python/tests/test_*.py")
	files = append(files, pythonTests...)
	for _, file := range append(files, "builder/example_address_test.go", "adam/weights/example_test.go", "adam/gorgonia/example_test.go") {
		examples += squeeze(read(file))
	}
	pages, _ := fs.Glob(root, "docs/*.md")
	for _, page := range append(pages, "README.md", "CONTRIBUTING.md") {
		text := read(page)
		for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
			// TestTutorial, of the command simdop, runs that page.
			if page != "docs/writing-an-op.md" && !strings.Contains(examples, squeeze(block[2])) {
				t.Errorf("%s has code that no example has:\n%s", page, block[2])
			}
		}
		for _, target := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
			if _, err := fs.Stat(root, path.Join(path.Dir(page), target[1])); err != nil {
				t.Errorf("%s has a broken link: %v", page, err)
			}
		}
	}
}

func TestLibrariesPageShowsTestedCode(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	tested := read("../builder/internal/gallery/c/sort.cc") + read("../builder/cmd/simdop/testdata/asm_library.txtar")
	blocks := regexp.MustCompile("(?s)```(?:c|cpp)\n(.*?)```").FindAllStringSubmatch(read("libraries.md"), -1)
	if len(blocks) == 0 {
		t.Error("the page has no code")
	}
	for _, block := range blocks {
		if !strings.Contains(squeeze(tested), squeeze(block[1])) {
			t.Errorf("no test has this code:\n%s", block[1])
		}
	}
}
