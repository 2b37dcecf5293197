package library

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

var manifest = Manifest{Target: "avx2", Functions: []Function{{Name: "f", Prototype: "char f(size_t n, const char x[n])", Doc: "f ends in \\"}}}

func TestHeader(t *testing.T) {
	header := manifest.Header("my-op")
	for _, want := range []string{"the target avx2", "#ifndef SIMDOP_LIB_MY_OP_H", "// f ends in \\.\nunsigned char f(size_t n, const char x[n]);"} {
		if !strings.Contains(string(header), want) || !isOurs(header) {
			t.Errorf("there is no %q in\n%s", want, header)
		}
	}
}

func TestManifestIsFoundAmongOtherBytes(t *testing.T) {
	text, _ := json.Marshal(manifest)
	if found, err := FindManifest([]byte("\x7fELF" + version + string(text) + "\x00more")); err != nil || !reflect.DeepEqual(found, manifest) {
		t.Errorf("got %v, %v", found, err)
	}
	if _, err := FindManifest([]byte("\x7fELF")); err == nil {
		t.Error("another's library has a manifest")
	}
}
