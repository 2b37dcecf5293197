package gallery

import (
	"bytes"
	"encoding/base64"
	"slices"
	"testing"

	"github.com/simdop/simdop/builder/optest"
)

func TestBase64KnownValues(t *testing.T) {
	dst := make([]byte, 16)
	for name, encode := range map[string]func(dst, src []byte) int{"op": Base64Encode, "twin": base64EncodeGo} {
		if got := dst[:encode(dst, []byte("fooba"))]; string(got) != "Zm9vYmE=" {
			t.Errorf("the %s encodes fooba as %q", name, got)
		}
	}
	for text, want := range map[string]Decoded{"Zm9v\r\nYmE=\n": {5, -1}, "Zm9vY*E=": {3, 5}, "Zm9vYmE": {3, 4}} {
		op, twin := Base64Decode(dst, []byte(text)), base64DecodeGo(dst, []byte(text))
		if op != want || twin != want {
			t.Errorf("for %q the op gives %+v and the twin %+v, want %+v", text, op, twin, want)
		}
	}
}

func TestBase64Encode(t *testing.T) {
	optest.EachTarget(t, Target, func(t *testing.T) {
		input, output := guarded[byte](t), guarded[byte](t)
		for n := range longest {
			src := atEnd(input, randomBytes(n))
			want := base64.StdEncoding.EncodeToString(src)
			dst := last(output, len(want))
			if length := Base64Encode(dst, src); length != len(want) || string(dst) != want {
				t.Fatalf("%x gives %q and the length %d, want %q", src, dst, length, want)
			}
			roomy := bytes.Repeat([]byte{'?'}, len(want)+1)
			Base64Encode(roomy, src)
			if string(roomy) != want+"?" {
				t.Fatalf("%x leaves a longer dst as %q, want %q", src, roomy, want+"?")
			}
		}
	})
}

func TestBase64Decode(t *testing.T) {
	optest.EachTarget(t, Target, func(t *testing.T) {
		input, output := guarded[byte](t), guarded[byte](t)
		expected := make([]byte, len(output))
		check := func(text []byte) {
			dst := last(output, base64.StdEncoding.DecodedLen(len(text)))
			got, want := Base64Decode(dst, atEnd(input, text)), base64DecodeGo(expected, text)
			if got != want || !bytes.Equal(dst[:got.Written], expected[:want.Written]) {
				t.Fatalf("%q gives %+v and %x, want %+v and %x", text, got, dst, want, expected[:want.Written])
			}
		}
		for n := range longest * 3 / 4 {
			text := base64.StdEncoding.AppendEncode(nil, randomBytes(n))
			for at := range len(text) + 1 {
				check(text[:at])
				for _, insertion := range []string{"*", "=", "==", "\n", "\r\n\r\n"} {
					check(slices.Concat(text[:at], []byte(insertion), text[at:]))
				}
			}
		}

		// Every byte at every place of a long text.
		text := base64.StdEncoding.AppendEncode(nil, randomBytes(150))
		for at, original := range text {
			for c := range 256 {
				text[at] = byte(c)
				check(text)
			}
			text[at] = original
		}

		// Every short text of a letter, padding, a line break and a foreign character.
		var extend func(text []byte)
		extend = func(text []byte) {
			check(text)
			if len(text) < 8 {
				for _, c := range []byte("z=\n*") {
					extend(append(text, c))
				}
			}
		}
		extend(nil)
	})
}

func BenchmarkBase64Encode(b *testing.B) {
	src, dst := randomBytes(benchmarkBytes), make([]byte, 2*benchmarkBytes)
	optest.Benchmark(b, Target, func() { Base64Encode(dst, src) }, func() { base64EncodeGo(dst, src) })
}

func BenchmarkBase64Decode(b *testing.B) {
	src, dst := base64.StdEncoding.AppendEncode(nil, randomBytes(benchmarkBytes/4*3)), make([]byte, benchmarkBytes)
	optest.Benchmark(b, Target, func() { Base64Decode(dst, src) }, func() { base64DecodeGo(dst, src) })
}
