package checkpoint

import (
	"path/filepath"
	"testing"
)

func TestAFolderStandsForItsOneModel(t *testing.T) {
	const shard = "model-00001-of-00002.safetensors"
	for _, c := range []struct {
		files          []string
		found, refusal string
	}{
		{files: []string{modelName, indexName, "other.safetensors"}, found: modelName},
		{files: []string{indexName, shard, "other.safetensors"}, found: indexName},
		{files: []string{"Only.SafeTensors", "._Only.SafeTensors", "config.json"}, found: "Only.SafeTensors"},
		{files: []string{"unet.safetensors.index.fp16.json", shard}, found: "unet.safetensors.index.fp16.json"},
		{files: []string{"a.safetensors", "b.safetensors"}, refusal: "a.safetensors, b.safetensors"},
		{files: []string{shard, "other.safetensors"}, refusal: "not their index"},
		{files: []string{"pytorch_model.bin"}, refusal: "no .safetensors file"},
	} {
		empty := map[string]string{}
		for _, name := range c.files {
			empty[name] = ""
		}
		folder := folderOf(t, empty)
		got, err := findModel(folder)
		if c.refusal != "" {
			wantError(t, err, c.refusal)
		} else if got != filepath.Join(folder, c.found) {
			t.Errorf("among %v it finds %q, %v; want %s", c.files, got, err, c.found)
		}
	}
}
