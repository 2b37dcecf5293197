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

// heldOutParts is how many times longer the text is than its end, which is held out.
const heldOutParts = 20

// readText returns a file without its byte-order mark, and with LF line ends. By default it reads the Opticks.
func readText(path string) (text []byte, err error) {
	if path == "" {
		if path, err = opticks(); err != nil {
			return nil, err
		}
	}
	if text, err = os.ReadFile(path); err != nil {
		return nil, fmt.Errorf("%w; name a text file with --text", err)
	}
	if bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")) {
		return nil, fmt.Errorf("%s is UTF-16; save it as UTF-8", path)
	}
	text = bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	if least := heldOutParts * (window + 1); len(text) < least {
		return nil, fmt.Errorf("%s has %d bytes of text, and training needs at least %d", path, len(text), least)
	}
	return text, nil
}
