package checkpoint

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// What transformers calls a model's one file, and the index of its shards.
const (
	modelName = "model.safetensors"
	indexName = modelName + ".index.json"
)

// Other names of such files, in any letter case. A variant such as ".fp16" may come before the extension.
var (
	anyModel = regexp.MustCompile(`(?i)\.safetensors(\.index(\.\w+)?\.json)?$`)
	anyShard = regexp.MustCompile(`(?i)-\d+-of-\d+(\.\w+)?\.safetensors$`)
)

// findModel returns the file that a path stands for. In a directory that
// is model.safetensors, or else its index, or else the only model there.
func findModel(path string) (string, error) {
	if !isDirectory(path) {
		return path, nil
	}
	for _, name := range []string{modelName, indexName} {
		file := filepath.Join(path, name)
		if _, err := os.Stat(file); err == nil {
			return file, nil
		}
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return "", err
	}
	var models, shards []string
	for _, entry := range entries {
		name := entry.Name()
		switch {
		case strings.HasPrefix(name, "."): // such as the "._" files that macOS leaves beside a copy
		case !anyModel.MatchString(name) || isDirectory(filepath.Join(path, name)):
		case anyShard.MatchString(name):
			shards = append(shards, name)
		default:
			models = append(models, name)
		}
	}
	switch {
	case len(models) > 1:
		return "", Errorf("the directory has no %s, but %d other models; give the path of one: %s", modelName, len(models), strings.Join(models, ", "))
	case len(shards) > 0 && !slices.ContainsFunc(models, isIndex):
		return "", Errorf("the directory has shards, such as %s, and not their index, such as %s", shards[0], indexName)
	case len(models) == 0:
		return "", Errorf("the directory has no .safetensors file; a PyTorch pickle, such as pytorch_model.bin, must be converted first")
	}
	return filepath.Join(path, models[0]), nil
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isIndex(path string) bool { return strings.EqualFold(filepath.Ext(path), ".json") }
