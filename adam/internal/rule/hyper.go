package rule

import (
	"fmt"
	"math"
	"reflect"
)

// A Hyperparameter is one field of a rule's public struct: a flag, or a number that is
// at least Min and less than Below.
type Hyperparameter struct {
	Name       string
	Key        string // in a parameter group of PyTorch's; empty if it has none
	Min, Below float64
	IsFlag     bool
}

// maxSetting keeps every coefficient finite in float32, even a product of two.
const maxSetting = 1e18

// aboveOne is the Below of a number that may be 1.
var aboveOne = math.Nextafter(1, 2)

// Range words the values that a number may have.
func (p *Hyperparameter) Range() string {
	if p.Below == aboveOne {
		return fmt.Sprintf("at least %v and at most 1", p.Min)
	}
	return fmt.Sprintf("at least %v and below %v", p.Min, p.Below)
}

// The hyperparameters that several rules have.
var (
	learningRate = Hyperparameter{Name: "LR", Key: "lr", Below: maxSetting}
	beta1        = Hyperparameter{Name: "Beta1", Key: "betas[0]", Below: 1}
	beta2        = Hyperparameter{Name: "Beta2", Key: "betas[1]", Below: 1}
	weightDecay  = Hyperparameter{Name: "WeightDecay", Key: "weight_decay", Below: maxSetting}
	maximize     = Hyperparameter{Name: "Maximize", Key: "maximize", IsFlag: true}

	// With a smaller Eps, the second moments that count as zero would matter.
	epsilon = Hyperparameter{Name: "Eps", Key: "eps", Min: 1e-16, Below: maxSetting}
)

// Hyper holds the values of a rule's hyperparameters.
type Hyper struct {
	Rule   *Rule
	Values [12]float64 // in the order of Rule.Hyperparameters; a flag is 0 or 1

	// MakesMoment says that they are for the step that makes the first moment, which is still zeros.
	MakesMoment bool
}

// Number returns the value of the named hyperparameter, which the rule must have.
func (h *Hyper) Number(name string) float64 { return h.Values[h.Rule.Index(name)] }

// Index returns the place of the named hyperparameter, which r must have.
func (r *Rule) Index(name string) int {
	for i := range r.Hyperparameters {
		if r.Hyperparameters[i].Name == name {
			return i
		}
	}
	panic("rule: " + r.Name + " has no hyperparameter " + name)
}

// Flag reports whether the named hyperparameter is not zero.
func (h *Hyper) Flag(name string) bool { return h.Number(name) != 0 }

// Flags returns the flags of the optional arrays that h asks for.
func (h *Hyper) Flags() Flags {
	var flags Flags
	for _, array := range h.Rule.State {
		if array.Option != "" && h.Flag(array.Option) {
			flags |= array.Flag
		}
	}
	return flags
}

// GradShare returns the factor, from 0 to 1, that the rule folds into the gradient's scale.
func (h *Hyper) GradShare() float64 {
	if h.Rule.GradShare == nil {
		return 1
	}
	return h.Rule.GradShare(h)
}

// A HyperError says which hyperparameter is refused.
type HyperError struct {
	Name    string
	With    string // the one whose value it does not go with, or empty
	message string
}

func (e *HyperError) Error() string { return e.message }

func refuse(name, with, format string, args ...any) error {
	return &HyperError{name, with, fmt.Sprintf(format, args...)}
}

// Validate names the first hyperparameter that is out of range, or else a combination
// that the rule refuses.
func (h *Hyper) Validate() error {
	for i := range h.Rule.Hyperparameters {
		p := &h.Rule.Hyperparameters[i]
		value := h.Values[i]
		inRange := value >= p.Min && value < p.Below // false for a NaN
		if !inRange && !p.IsFlag {
			return refuse(p.Name, "", "%s is %v; it must be %s", p.Name, value, p.Range())
		}
	}
	if h.Rule.Check == nil {
		return nil
	}
	return h.Rule.Check(h)
}

// signed returns the gradient's scale, negated if the rule's flag Maximize is set.
func (h *Hyper) signed(scale float64) float64 {
	if h.Flag("Maximize") {
		return -scale
	}
	return scale
}

// ValidatePacked says why packed moments cannot serve a valid h. A rule that does not
// pack its moments has no such limits.
func (h *Hyper) ValidatePacked() error {
	if h.Rule.Packs == nil {
		return nil
	}
	return h.Rule.Packs(h)
}

// Reader returns a function that reads the current values of settings, which points to
// a Hyper or to r's public struct. It panics unless that struct's exported fields are r's hyperparameters.
func Reader(r *Rule, settings any) func(*Hyper) {
	if current, ok := settings.(*Hyper); ok {
		return func(h *Hyper) { *h = *current }
	}
	fields := reflect.ValueOf(settings).Elem()
	exported := 0
	for i := range fields.NumField() {
		if fields.Field(i).CanSet() {
			exported++
		}
	}
	if exported != len(r.Hyperparameters) {
		panic(fmt.Sprintf("rule: %T has %d exported fields, and %s declares %d", settings, exported, r.Name, len(r.Hyperparameters)))
	}

	pointers := make([]any, len(r.Hyperparameters))
	for i, p := range r.Hyperparameters {
		want := reflect.TypeFor[float64]()
		if p.IsFlag {
			want = reflect.TypeFor[bool]()
		}
		field := fields.FieldByName(p.Name)
		if !field.IsValid() || field.Type() != want {
			panic(fmt.Sprintf("rule: %T lacks the field %s %v", settings, p.Name, want))
		}
		pointers[i] = field.Addr().Interface()
	}

	return func(h *Hyper) {
		*h = Hyper{Rule: r}
		for i, pointer := range pointers {
			switch field := pointer.(type) {
			case *float64:
				h.Values[i] = *field
			case *bool:
				if *field {
					h.Values[i] = 1
				}
			}
		}
	}
}
