package weights

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/simdop/simdop/adam/internal/brief"
	"github.com/simdop/simdop/adam/internal/fault"
)

// noSuchTensor returns an error that offers the few names that are nearest to the wanted one.
func noSuchTensor(wanted string, names iter.Seq[string]) error {
	const few = 3
	type offer struct {
		name     string
		distance int
	}
	var nearest []offer
	for name := range names {
		nearest = append(nearest, offer{name, distance(wanted, name)})
		slices.SortFunc(nearest, func(a, b offer) int { return cmp.Or(a.distance-b.distance, strings.Compare(a.name, b.name)) })
		nearest = nearest[:min(len(nearest), few)]
	}
	if len(nearest) == 0 {
		return fault.Errorf(fault.ErrName, "it has no tensor %q, nor any other", wanted)
	}
	var quoted []string
	for _, o := range nearest {
		quoted = append(quoted, brief.Sprintf("%q", o.name))
	}
	return fault.Errorf(fault.ErrName, "it has no tensor %q; the nearest names are %s", wanted, strings.Join(quoted, ", "))
}

// maxCompared bounds the work for one name. Names differ most at their ends, so those are compared.
const maxCompared = 96

// distance is Levenshtein's, in bytes and whatever the letter case. The commonest mistakes count as
// nearest: a prefix such as "model." on one of the two, and then giving only a part of the name.
func distance(wanted, name string) int {
	a, b := folded(wanted), folded(name)
	switch {
	case strings.HasSuffix(a, "."+b) || strings.HasSuffix(b, "."+a):
		return 0
	case a != b && strings.Contains(b, a):
		return 1
	}
	var row [maxCompared + 1]int // the distances from a prefix of a to each prefix of b
	for j := range len(b) + 1 {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal = row[j+1]
			row[j+1] = min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

func folded(name string) string {
	lower := strings.ToLower(name)
	return lower[max(len(lower)-maxCompared, 0):]
}
