package persist

import (
	"testing"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/rule"
)

func zerosOfShape(shape ...int64) tensor {
	n := int64(1)
	for _, d := range shape {
		n *= d
	}
	return tensor{format.Float32, shape, make([]float64, n)}
}

func TestAValueKeepsTheShapeOfItsBaseUnlessItIsResized(t *testing.T) {
	for _, c := range []struct {
		base         tensor
		shape        []int   // as declared
		loaded, want []int64 // want is nil for a refusal
	}{
		{base: zerosOfShape(2, 3), shape: []int{3, 2}},
		{base: zerosOfShape(2, 3), shape: []int{6}},
		{base: zerosOfShape(2, 3), shape: []int{1, 2, 3}},
		{base: zerosOfShape(6), shape: []int{2, 3}},
		{base: zerosOfShape(2, 3, 4), shape: []int{2, 4, 3}},
		{base: zerosOfShape(2, 6), shape: []int{3, 4}},
		{base: zerosOfShape(2, 3), loaded: []int64{3, 2}},
		{base: zerosOfShape(2, 3), shape: []int{2, 3}, want: []int64{2, 3}},
		{base: zerosOfShape(2, 3), shape: []int{3, 3}, want: []int64{3, 3}},
		{base: zerosOfShape(2, 3), shape: []int{1, 3}, want: []int64{1, 3}},
		{base: zerosOfShape(2, 3), loaded: []int64{6}, want: []int64{2, 3}},
		{base: zerosOfShape(2, 3), loaded: []int64{3, 3}, want: []int64{3, 3}},
	} {
		ours := c.loaded
		for _, d := range c.shape {
			ours = append(ours, int64(d))
		}
		f, path := newFiles(), onDisk(t, foreignFile(t, nil, tensors{"w": c.base}))
		s := add(t, f, "w", rule.Adam, format.Float32, zerosOfShape(ours...).numbers...)
		s.Shape = c.shape
		s.LoadedShape = c.loaded
		err := f.SaveWeights(path, nil, path)
		if c.want == nil {
			wantError(t, err, fault.ErrLength, "transpose or reshape it back")
			wantModel(t, path, nil, tensors{"w": c.base})
			continue
		}
		must(t, err)
		wantModel(t, path, map[string]string{"format": "pt"}, tensors{"w": zerosOfShape(c.want...)})
	}
}

func TestAFlatTensorOfACheckpointGivesWayToAnyShape(t *testing.T) {
	f := newFiles()
	s := add(t, f, "w", rule.Adam, format.Float32, make([]float64, 6)...)
	path := onDisk(t, saved(t, f))
	s.Shape = []int{3, 2}
	must(t, f.SaveWeights(path, nil, path))
	wantModel(t, path, map[string]string{"format": "pt"}, tensors{"w": zerosOfShape(3, 2)})
}
