package checkpoint

import (
	"errors"
	"testing"

	"github.com/simdop/simdop/adam/internal/safetensors"
)

func TestTheFirstPassNamesTheDamage(t *testing.T) {
	for _, c := range []struct{ old, with, want string }{
		{"AAAA", "AAAX", `tensor "b" is corrupt`},
		{"BBBB", "XBBB", `tensor "a" is corrupt`},
		{`"b":`, `"c":`, "the header is corrupt"},
		{"U8", "I8", "the header is corrupt"},
		{"first", "final", "the header is corrupt"},
		{`seed":"7"`, `seed":"8"`, "the header is corrupt"},
		{`seed":"7"`, `seed":"x"`, `the seed is "x"`},
		{`version":"2"`, `version":"9"`, "needs a newer simdop"},
	} {
		file := stampedFile(t)
		replace(t, file, c.old, c.with)
		f, err := read(file)
		if err == nil {
			err = f.Verify(false)
		}
		wantError(t, err, c.want)
	}
}

func TestOneTensorIsCheckedByItself(t *testing.T) {
	file := stampedFile(t)
	replace(t, file, "AAAA", "AAAX")
	m := openModel(t, map[string]string{modelName: string(file)})
	scratch := make([]byte, 3)
	must(t, m.Shards[0].CheckSum(m.Tensors["a"].Tensor, scratch))
	wantError(t, m.Shards[0].CheckSum(m.Tensors["b"].Tensor, scratch), `tensor "b" is corrupt`)
}

func TestTheSecondPassSeesAChangeSinceTheFirst(t *testing.T) {
	for kind, file := range map[string][]byte{"stamped": stampedFile(t), "foreign": []byte(foreignFile(nil, "a", "b"))} {
		f, err := read(file)
		must(t, err)
		must(t, f.Verify(true))
		first, last := f.Tensors[0], f.Tensors[1]
		file[len(file)-int(last.Bytes())]++

		must(t, f.Reader(first).Read(make([]byte, first.Bytes())))
		if err := f.Reader(last).Read(make([]byte, last.Bytes())); !errors.Is(err, safetensors.ErrChanged) {
			t.Errorf("changed data in a %s file gives %v", kind, err)
		}

		must(t, f.Unchanged())
		replace(t, file, `"a":`, `"c":`)
		if err := f.Unchanged(); !errors.Is(err, safetensors.ErrChanged) {
			t.Errorf("a changed header in a %s file gives %v", kind, err)
		}
	}
}

func TestAnotherKindOfFileIsNamed(t *testing.T) {
	const pointer = "version https://git-lfs.github.com/spec/v1\n"
	for content, want := range map[string]string{
		pointer:                             "git lfs pull",
		safetensors.ByteOrderMark + pointer: "git lfs pull",
		"PK\x03\x04 and an archive":         "PyTorch pickle",
		"\x80\x02 and a pickle":             "PyTorch pickle",
	} {
		_, err := read([]byte(content))
		wantError(t, err, want)
	}
}
