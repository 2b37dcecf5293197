package checkpoint

import (
	"errors"
	"io/fs"
	"path/filepath"
	"testing"
)

// shardedModel returns the files of a model whose index has the given entries.
func shardedModel(entries string) map[string]string {
	return map[string]string{
		indexName: `{"weight_map": {` + entries + `}}`,
		"1.st":    foreignFile(map[string]string{"tied": "a"}, "a", "b"),
		"2.st":    foreignFile(nil, "c"),
		"3.st":    foreignFile(nil, "a"),
	}
}

func TestAModelHasTheTensorsOfAllItsShards(t *testing.T) {
	m := openModel(t, shardedModel(`"a": "1.st", "c": "2.st", "b": "./1.st"`))
	for name, file := range map[string]string{"a": "1.st", "b": "1.st", "c": "2.st", "tied": "1.st"} {
		tensor, found := m.Find(name)
		if !found || filepath.Base(tensor.Shard.Path) != file {
			t.Fatalf("%q is not found in %s", name, file)
		}
		got := make([]int16, 1)
		must(t, tensor.Shard.Reader(tensor.Tensor).Read(bytesOf(got)))
		if got[0] != 0x0102 {
			t.Errorf("%q is %#x", name, got[0])
		}
	}
	for file, want := range map[string]bool{indexName: true, "2.st": true, "3.st": false, modelName: false} {
		if got := m.NeedsInPlace(filepath.Join(filepath.Dir(m.Path), file)); got != want {
			t.Errorf("NeedsInPlace of %s is %v", file, got)
		}
	}
}

func TestShardsMustHoldJustWhatTheIndexLists(t *testing.T) {
	for entries, want := range map[string]string{
		`"a": "1.st"`:                           `1.st: it has tensor "b", which the index does not list`,
		`"a": "1.st", "b": "2.st"`:              `2.st: it lacks tensor "b"`,
		`"b": "1.st", "a": "3.st"`:              `3.st: it has tensor "a", which is in 1.st already`,
		`"a": "1.st", "b": "1.st", "a": "1.st"`: `"a" twice`,
		`"a": "4.st"`:                           `4.st: the index puts tensor "a" there`,
		`"a": "../1.st"`:                        "outside its folder",
		`"a": "..\\1.st"`:                       "outside its folder",
	} {
		_, err := OpenModel(Local{}, folderOf(t, shardedModel(entries)))
		wantError(t, err, want)
		if errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%v would be taken to mean that there is no model", err)
		}
	}
}

func TestNoShardIsOpenedOnceThereAreMoreTensorsThanTheIndexLists(t *testing.T) {
	files := shardedModel(`"a": "1.st", "z": "absent.st"`)
	files["1.st"] = foreignFile(nil, "a", "b", "c")
	_, err := OpenModel(Local{}, folderOf(t, files))
	wantError(t, err, `1.st: it has tensor "b", which the index does not list`)
}
