//go:build linux || darwin

package builder_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
)

// This file makes the random functions of TestCalls. Each copies what it is given to an array of
// words, and returns a constant. The Go that calls it compares both with what they should be.

// A scalar is a type that is passed by value.
type scalar struct {
	c, golang string
	bits      int
}

const enums = `typedef enum { PLAIN, OTHER } plain_enum;
typedef enum __attribute__((packed)) { LOWEST = -128, HIGHEST = 127 } small_enum;
typedef enum { WIDEST = 0xffffffff } wide_enum;
#ifdef __clang__
typedef enum : int16_t { LOW, HIGH } fixed_enum;
#else
typedef int16_t fixed_enum;
#endif
`

var (
	floats  = []scalar{{"float", "float32", 32}, {"double", "float64", 64}}
	scalars = append([]scalar{
		{"int8_t", "int8", 8}, {"short", "int16", 16}, {"int", "int32", 32}, {"long long", "int64", 64},
		{"uint8_t", "uint8", 8}, {"uint16_t", "uint16", 16}, {"unsigned", "uint32", 32}, {"uint64_t", "uint64", 64},
		{"char", "byte", 8}, {"signed char", "int8", 8}, {"_Bool", "bool", 1}, {"size_t", "int", 63},
		{"small_enum", "int8", 8}, {"wide_enum", "uint32", 32}, {"fixed_enum", "int16", 16},
	}, floats...)
	// Its size is the one that -fshort-enums changes, so Go names no type for its values.
	plainEnum = scalar{"plain_enum", "", 1}
)

// A value is a number as each language spells it, and as a word.
type value struct {
	c, golang string
	word      uint64
}

type inventor struct {
	*rand.Rand
	c, golang strings.Builder
	count     int
}

func (in *inventor) scalar(floatShare float64) scalar {
	if in.Float64() < floatShare {
		return floats[in.IntN(len(floats))]
	}
	if in.IntN(len(scalars)) == 0 {
		return plainEnum
	}
	return scalars[in.IntN(len(scalars))]
}

func (in *inventor) value(s scalar) value {
	word := in.Uint64() >> (64 - s.bits)
	literal := fmt.Sprint(word)
	switch {
	case s.golang == "bool":
		return value{literal, fmt.Sprint(word == 1), word}
	case strings.HasPrefix(s.golang, "float"):
		x := float64(in.IntN(1<<20)-1<<19) + 0.25
		return value{fmt.Sprint(x), fmt.Sprintf("%s(%v)", s.golang, x), math.Float64bits(x)}
	case strings.HasPrefix(s.golang, "int") && s.golang != "int":
		signed := in.Int64() << 1 >> (64 - s.bits)
		word, literal = uint64(signed), fmt.Sprint(signed)
	}
	return value{fmt.Sprintf("(%s)%#xull", s.c, word), s.golang + "(" + literal + ")", word}
}

// asWord spells in C the word of x.
func (s scalar) asWord(x string) string {
	if strings.HasPrefix(s.golang, "float") {
		return "(union { double d; uint64_t word; }){" + x + "}.word"
	}
	return "(uint64_t)" + x
}

// result returns a type for the function of the given number, and a value of it.
func (in *inventor) result(number int, isStruct bool, floatShare float64) (cType string, v value) {
	if !isStruct {
		s := in.scalar(floatShare)
		return s.c, in.value(s)
	}
	var fields, inC, inGo []string
	for i := range 1 + in.IntN(4) {
		s := in.scalar(floatShare)
		v := in.value(s)
		fields = append(fields, fmt.Sprintf("%s m%d;", s.c, i))
		inC = append(inC, v.c)
		inGo = append(inGo, v.golang)
	}
	cType = fmt.Sprint("r", number)
	fmt.Fprintf(&in.c, "typedef struct { %s } %s;\n", strings.Join(fields, " "), cType)
	return cType, value{c: "(" + cType + "){" + strings.Join(inC, ", ") + "}", golang: fmt.Sprintf("R%d{%s}", number, strings.Join(inGo, ", "))}
}

// function adds one. form makes its definition from the prototype, %[1]s, and the body, %[2]s.
func (in *inventor) function(form string, leastParams int) {
	in.count++
	floatShare := []float64{0.2, 0.5, 0.9}[in.count%3]
	resultType, result := in.result(in.count, in.count%2 == 0, floatShare)
	var params, args, words []string
	var body strings.Builder
	for i := range leastParams + in.IntN(20) {
		s, name := in.scalar(floatShare), fmt.Sprint("a", i)
		v, read := in.value(s), name
		switch kind := in.IntN(8); {
		case kind == 0 && s != plainEnum:
			params = append(params, fmt.Sprintf("size_t n%d, const %s %s[n%[1]d]", i, s.c, name))
			v.golang = fmt.Sprintf("[]%s{%d: %s}", s.golang, in.IntN(5), v.golang)
			read = fmt.Sprintf("%s[n%d - 1]", name, i)
		case kind == 1:
			params = append(params, fmt.Sprintf("size_t n%d, SIMDOP_STRING %s[n%[1]d]", i, name))
			s, v = scalar{}, value{golang: `"ab\xfe"`, word: 0xfe}
			read = fmt.Sprintf("%s[n%d - 1]", name, i)
		default:
			params = append(params, s.c+" "+name)
		}
		args = append(args, v.golang)
		words = append(words, fmt.Sprint(v.word))
		fmt.Fprintf(&body, "\tseen[%d] = %s;\n", i, s.asWord(read))
	}
	params = append(params, fmt.Sprintf("uint64_t seen[static %d]", len(args)+1))
	prototype := fmt.Sprintf("%s f%d(%s)", resultType, in.count, strings.Join(params, ", "))
	fmt.Fprintf(&in.c, form+"\n", prototype, "{\n"+body.String()+"\t(void)seen;\n\treturn "+result.c+";\n}")

	fmt.Fprintf(&in.golang, "func init() {\n\tvar seen [%d]uint64\n", len(args)+1)
	fmt.Fprintf(&in.golang, "\texpect(\"f%d\", F%[1]d(%s), %s)\n", in.count, strings.Join(append(args, "seen[:]"), ", "), result.golang)
	fmt.Fprintf(&in.golang, "\texpect(\"the arguments of f%d\", seen, [len(seen)]uint64{%s})\n}\n", in.count, strings.Join(words, ", "))
}
