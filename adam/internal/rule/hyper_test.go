package rule

import (
	"fmt"
	"strings"
	"testing"
)

var toy = &Rule{
	Name:            "toy",
	State:           []Array{{Role: FirstMoment, Flag: 2, Option: "Beta1"}},
	Hyperparameters: []Hyperparameter{beta1, {Name: "On", IsFlag: true}},
}

func TestReaderFollowsTheStruct(t *testing.T) {
	var settings struct {
		_     struct{}
		On    bool
		Beta1 float64
	}
	read := Reader(toy, &settings)
	var h Hyper
	for _, beta := range []float64{0.5, 0} {
		settings.Beta1 = beta
		settings.On = beta == 0
		allocations := testing.AllocsPerRun(1, func() { read(&h) })
		if allocations > 0 || h.Number("Beta1") != beta || h.Flag("On") != settings.On || (h.Flags() == 2) != (beta != 0) {
			t.Errorf("%+v reads as %v with the flags %v, in %v allocations", settings, h.Values, h.Flags(), allocations)
		}
	}
}

func TestReaderRefusesAnotherStruct(t *testing.T) {
	for want, settings := range map[string]any{
		"lacks the field Beta1 float64": new(struct{ On, Off bool }),
		"lacks the field On bool":       new(struct{ On, Beta1 float64 }),
		"has 3 exported fields":         new(struct{ On, Beta1, Beta2 float64 }),
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				got := fmt.Sprint(recover())
				if !strings.Contains(got, want) {
					t.Errorf("Reader says %s", got)
				}
			}()
			Reader(toy, settings)
		})
	}
}
