package safetensors

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

func read(text string, data int) (*Header, error) {
	file := append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...)
	file = append(file, make([]byte, data)...)
	return Read(bytes.NewReader(file), int64(len(file)))
}

func TestReadTakesAnyLayoutOfTheJSON(t *testing.T) {
	h, err := read(` {"b" : {"data_offsets":[ 4 ,16],"shape":[2,`+"\r\n\t"+`3],"dtype":"F16"}, "__metadata__":null,
		"\u0061":{"dtype":"I32","shape":[ ],"more":[{"x":-1.5e3},true,false,null,"]"],"data_offsets":[0,4]},
		"z":{"dtype":"F64","shape":[0],"data_offsets":[4,4]}}  `, 16)
	if err != nil {
		t.Fatal(err)
	}
	want := []*Tensor{
		{Name: "a", DType: "I32", Offsets: [2]int64{0, 4}},
		{Name: "z", DType: "F64", Shape: []int64{0}, Offsets: [2]int64{4, 4}},
		{Name: "b", DType: "F16", Shape: []int64{2, 3}, Offsets: [2]int64{4, 16}},
	}
	if !slices.EqualFunc(h.Tensors, want, func(a, b *Tensor) bool {
		return a.Name == b.Name && a.DType == b.DType && slices.Equal(a.Shape, b.Shape) && a.Offsets == b.Offsets
	}) {
		t.Errorf("got %v", h.Tensors)
	}
}

func TestReadRefuses(t *testing.T) {
	entry := func(shape, offsets string) string {
		return `{"w":{"dtype":"F32","shape":[` + shape + `],"data_offsets":[` + offsets + `]}}`
	}
	with := func(field string) string { return strings.Replace(entry("1", "0,4"), "}", ","+field+"}", 1) }
	for _, c := range [][2]string{
		{"", `at byte 0 its JSON needs "{"`},
		{"[]", `needs "{"`},
		{"\ufeff{}", `\ufeff`},
		{"{}x", `at byte 2 its JSON needs to end, and has "x"`},
		{"{\"\xff\":1}", "UTF-8"},
		{`{"\x":1}`, "escape"},
		{`{"w\`, "JSON needs"},
		{`{"w":{"dtype":"F32","shape":[]}}`, `"w" needs`},
		{`{"w":{"dtype":"F32","data_offsets":[0,4]}}`, `"w" needs`},
		{`{"w":{"x":` + strings.Repeat("[", 100_000), "depth"},
		{entry("-1", "0,4"), "whole number"},
		{entry("1.0", "0,4"), "whole number"},
		{entry("1e0", "0,4"), "whole number"},
		{entry(`"1"`, "0,4"), "whole number"},
		{entry("01", "0,4"), "whole number"},
		{entry("1,", "0,4"), "whole number"},
		{with(`"x":1e+-.`), "needs a value"},
		{with(`"x":[1.]`), "needs a value"},
		{with(`"x":-01`), "needs a value"},
		{with(`"x":NaN`), "needs a value"},
		{with(`"dtype":"I32"`), `"dtype" twice`},
		{with(`"\u0073hape":[1]`), `"shape" twice`},
		{with(`"x":1,"x":1`), `"x" twice`},
		{with(`"x":[{"y":{"z":1,"z":2}}]`), `"z" twice`},
		{`{"w":{"dtype":"F32","shape":[0],"data_offsets":[0,0]},` + entry("1", "0,4")[1:], `"w" twice`},
		{`{"__metadata__":{"a":"1","a":"2"}}`, `"a" twice`},
		{`{"__metadata__":null,"__metadata__":{}}`, `"__metadata__" twice`},
		{entry("18446744073709551617", "0,4"), "whole number"},
		{entry("1", "0,4,4"), `needs "]"`},
		{entry("1", "1,5"), "starts at byte 1"},
		{entry("2", "0,4"), "not F32 of shape [2]"},
		{entry("4611686018427387905", "0,4"), "not F32 of shape"}, // 4 bytes, if the product wraps around
		{entry("2", "0,8"), "truncated"},
		{strings.Replace(entry("3", "0,4"), "F32", "U8", 1), `which is not U8`},
	} {
		_, err := read(c[0], 4)
		if _, ok := errors.AsType[FormatError](err); !ok || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.80q gives the error %v, want one with %q", c[0], err, c[1])
		}
	}
}

func TestLimitsOfReading(t *testing.T) {
	if testing.Short() {
		t.Skip("fills headers to their limits")
	}
	objectOf := func(keys int) string {
		b := []byte("{")
		for i := range keys {
			b = appendPair(b, strconv.Itoa(i), "")
		}
		return string(closeList(b, '}'))
	}
	header := func(text string) error { _, err := read(text, 0); return err }
	index := func(text string) error { _, err := ReadIndex(strings.NewReader(text), int64(len(text))); return err }
	large := objectOf(1<<20 + 1)
	for i, c := range []struct {
		err  error
		want string
	}{
		{header(`{"w":{"shape":[` + strings.Repeat("1,", MaxDimensions) + `1]}}`), "10000000 dimensions"},
		{header(`{"__metadata__":` + large + `}`), "1048576 entries"},
		{header(`{"w":` + strings.TrimSuffix(large, "}") + `,"inner":` + large + `}}`), "2000000 keys"},
		{index(`{"weight_map":` + large + `}`), "1048576 tensors"},
		{index(`{"a":[` + strings.Repeat(`{"b":0,"c":0},`, MaxKeys/2) + `0]}`), "no weight_map"}, // the keys of a closed object no longer count
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("case %d gives the error %v, want one with %q", i, c.err, c.want)
		}
	}
}

func TestMeasureRefusesWhatReadWould(t *testing.T) {
	if testing.Short() {
		t.Skip("fills headers to their limits")
	}
	many := make(map[string]string, MaxMeta+1)
	for i := range MaxMeta + 1 {
		many[strconv.Itoa(i)] = ""
	}
	long := strings.Repeat("x", MaxHeader/2)
	for want, headers := range map[error][]Header{
		errMaxMeta:       {{Meta: many}},
		errMaxDimensions: {{Tensors: []*Tensor{{Shape: make([]int64, MaxDimensions+1)}}}},
		ErrTooLarge:      {{Meta: map[string]string{long: long}}, {Tensors: []*Tensor{{Name: long}, {Name: long}}}},
	} {
		for _, h := range headers {
			if _, err := Measure(h.Meta, h.Tensors); !errors.Is(err, want) {
				t.Errorf("got the error %v, want %v", err, want)
			}
		}
	}
}

// Released checkpoints have the JSON of encoding/json, to the byte.
func FuzzEncode(f *testing.F) {
	for _, s := range []string{"", "A", "z", "<", ">", "&", `"`, `\`, "\x1f", "\x7f", "é\u2028😀", "\b\f\n"} {
		f.Add(s, s+"x")
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		if a == b || a == MetaKey || b == MetaKey {
			return
		}
		type entry struct {
			DType   string  `json:"dtype"`
			Shape   []int64 `json:"shape"`
			Offsets [2]int  `json:"data_offsets"`
		}
		meta := map[string]string{a: b, b: a}
		tensors := InNameOrder([]*Tensor{{b, "I64", nil, [2]int64{0, 8}}, {a, "F16", []int64{2, 3}, [2]int64{8, 20}}})
		want, _ := json.Marshal(map[string]any{MetaKey: meta, b: entry{"I64", []int64{}, [2]int{0, 8}}, a: entry{"F16", []int64{2, 3}, [2]int{8, 20}}})
		want = append(want, "       "[:-len(want)&7]...)
		want = append(binary.LittleEndian.AppendUint64(nil, uint64(len(want))), want...)
		var got []byte
		length, err := Measure(meta, tensors)
		err = errors.Join(err, Write(length, meta, tensors, func(piece []byte) error { got = append(got, piece...); return nil }))
		if err != nil || !bytes.Equal(got, want) {
			t.Errorf("got %q (%v), want %q", got, err, want)
		}
	})
}

// The scanner reads the strings that encoding/json reads, and no others.
func FuzzStrings(f *testing.F) {
	for _, s := range []string{`"\"\\\/\b\f\n\r\t"`, `"\ud83d\ude00"`, `"\ud83d\u0041"`, `"\ude00x"`, `"\u12"`, `"\u+123"`, "\"\n\"", `"é"`, `"a",`} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, value string) {
		object := `{"key":` + strings.ToValidUTF8(value, "") + `}`
		if strings.Contains(object, "null") || strings.Contains(value, "}") {
			return
		}
		var want map[string]string
		wantErr := json.Unmarshal([]byte(object), &want)
		h, err := read(`{"__metadata__":`+object+`}`, 0)
		if err != nil && strings.Contains(err.Error(), "twice") {
			return
		}
		if (err == nil) != (wantErr == nil) || err == nil && !maps.Equal(h.Meta, want) {
			t.Errorf("%s gives %v (%v), want %q (%v)", object, h, err, want, wantErr)
		}
	})
}

// wantStrictJSON holds the scanner to encoding/json.
func wantStrictJSON(t *testing.T, text string) {
	t.Helper()
	err := scanJSON("the text", []byte(text), (*scanner).skipValue)
	isValid := json.Valid([]byte(text)) && utf8.ValidString(text)
	if (err == nil) != isValid && !strings.Contains(fmt.Sprint(err), "twice") {
		t.Errorf("%q gives the error %v", text, err)
	}
}

const sampleJSON = `{"a\\":[-1.5e+3,0,true,null,{}],"é\u00e9\"": {"b":[ ],"c":"}"}}`

func TestTheScannerTakesOnlyJSON(t *testing.T) {
	const bytesToTry = "{}[],:\"\\ \n\v\x00\x1f\xc301-+.eEux"
	for i := range len(sampleJSON) {
		before, after := sampleJSON[:i], sampleJSON[i+1:]
		for _, text := range []string{sampleJSON, before, before + after} {
			wantStrictJSON(t, text)
		}
		for c := range len(bytesToTry) {
			wantStrictJSON(t, before+bytesToTry[c:c+1]+after)
			wantStrictJSON(t, before+bytesToTry[c:c+1]+sampleJSON[i:])
		}
	}
}

func FuzzJSON(f *testing.F) {
	f.Add(sampleJSON)
	f.Fuzz(func(t *testing.T, text string) { wantStrictJSON(t, text) })
}
