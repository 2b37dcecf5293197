package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// opticks returns the path of Newton's Opticks in Go's source tree.
func opticks() (string, error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return "", fmt.Errorf("cannot find Newton's Opticks: go env GOROOT: %w; name a text file with --text", err)
	}
	return filepath.Join(strings.TrimSpace(string(root)), "src", "testdata", "Isaac.Newton-Opticks.txt"), nil
}

// The last of this many equal parts of the text is held out.
const heldOutParts = 20

// readText returns a file without its byte-order mark, and with LF line ends. By default it reads the Opticks.
func readText(path string) (text []byte, err error) {
	if path == "" {
		path, err = opticks()
		if err != nil {
			return nil, err
		}
	}
	text, err = os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w; name a text file with --text", err)
	}
	if bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")) {
		return nil, fmt.Errorf("%s is UTF-16; save it as UTF-8", path)
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	const least = heldOutParts * (window + 1)
	if len(text) < least {
		return nil, fmt.Errorf("%s has %d bytes of text, and training needs at least %d", path, len(text), least)
	}
	return text, nil
}
