package persist

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/simdop/simdop/adam/internal/checkpoint"
	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/format"
)

// This file finds the tensors that belong to a quantized weight. A reader would apply them to a
// value that is saved in its place, or read them and not the value. Only their names tell.

var (
	// scaleWord matches what libraries call a weight's scales and zero points. SCB, absmax and
	// quant_map are bitsandbytes' names, and biases is MLX's.
	scaleWord = regexp.MustCompile(`(?i)scal(e|ing)|zero|offset|absmax|amax|quant_(map|state)|biases|(^|[._])(scb|zp)$`)

	// qualifier matches the other words of such a name that do not make it another tensor's, as "input" would.
	qualifier = regexp.MustCompile(`(?i)^(|w|q|weights?|inv|points?|global|block|channel|group|tensor|factors?|quant|dequant|map|state|\d+)$`)

	// packedName matches a quantized weight that is stored under another name than the plain one, which
	// is its groups put together: "l.qweight", "l.weight_packed", "l.weight._data" or "l.up_proj_blocks".
	packedName = regexp.MustCompile(`^(?:(.*\.)?q(weight)|(.+)(?:_packed|\._data|_blocks))$`)
)

// isQuantized reports whether a weight of a type may need scales: it is an integer of 32 bits
// or fewer, a float of 8 bits or fewer, or of a type that the format has gained since.
func isQuantized(t *checkpoint.Tensor) bool {
	f, known := checkpoint.FormatOf(t)
	isPlainFloat := known && f.IsFloat() && !t.DType.IsNarrowFloat()
	isBool := known && f == format.Bool
	return !isPlainFloat && !isBool && t.DType.Size() <= 4
}

// A dequantized is a quantized weight of a base that a value of another type replaces.
type dequantized struct {
	*checkpoint.Tensor
	leaf string // its name in its module, such as "weight"
}

// isScaledBy reports whether a name in w's module, which has a scaleWord, is about w. It either extends w's
// name, as "weight_scale" and "weight.absmax" do, or speaks of nothing else, as "scale" and "scale_weight" do.
func (w dequantized) isScaledBy(name string) bool {
	if rest, extends := strings.CutPrefix(name, w.leaf); extends && strings.IndexAny(rest, "._") == 0 {
		return scaleWord.MatchString(rest)
	}
	if strings.Contains(name, ".") { // it is in a module within
		return false
	}
	ownWords := strings.Split(w.leaf, "_")
	for word := range strings.SplitSeq(name, "_") {
		if !scaleWord.MatchString(word) && !qualifier.MatchString(word) && !slices.Contains(ownWords, word) {
			return false
		}
	}
	return true
}

// dequantizedByModule returns the weights that lose their quantization, by the prefix of their module.
// A tied weight is there under each of its names.
func (sv *saving) dequantizedByModule(names naming, base *checkpoint.Model) map[string][]dequantized {
	byModule := map[string][]dequantized{}
	for _, name := range slices.Concat(names.inOrder(), slices.Sorted(maps.Keys(base.Meta))) {
		t, found := base.Find(name)
		if !found || !isQuantized(t.Tensor) {
			continue
		}
		index, isWritten := names[name]
		if !isWritten {
			index, isWritten = names[t.Name]
		}
		if isWritten && sv.slots[index].Kernel.Value.DType() != string(t.DType) {
			start := strings.LastIndex(name, ".") + 1
			byModule[name[:start]] = append(byModule[name[:start]], dequantized{t.Tensor, name[start:]})
		}
	}
	return byModule
}

// quantizedCheck returns a check of each tensor that is copied. It refuses the scale of a weight
// that is no longer quantized, and the packed form of a value that is added.
func (sv *saving) quantizedCheck(names naming, base *checkpoint.Model) func(*checkpoint.Tensor) error {
	byModule := sv.dequantizedByModule(names, base)
	return func(t *checkpoint.Tensor) error {
		plain, isPacked := plainName(t)
		if _, replaces := base.Find(plain); isPacked && names.has(plain) && !replaces {
			return fault.Errorf(fault.ErrConfig, "%q is quantized in Base as %q, which readers would take in its place; use a Base that is not quantized", plain, t.Name)
		}
		for module, name := range dottedParts(t.Name) {
			weights := byModule[module]
			if weights == nil || !scaleWord.MatchString(name) {
				continue
			}
			if i := slices.IndexFunc(weights, func(w dequantized) bool { return w.isScaledBy(name) }); i >= 0 {
				return fault.Errorf(fault.ErrConfig, "%q replaces a tensor of %s, whose scale %q would be applied to it; "+
					"add a Buffer with that name, of ones for a scale and of zeros for a zero point", weights[i].Name, weights[i].DType, t.Name)
			}
		}
		return nil
	}
}

// plainName returns the name of the weight that t is the packed form of, if it is one.
func plainName(t *checkpoint.Tensor) (name string, isPacked bool) {
	if !isQuantized(t) {
		return "", false
	}
	groups := packedName.FindStringSubmatch(t.Name)
	if groups == nil {
		return "", false
	}
	return strings.Join(groups[1:], ""), true
}
