package released

import (
	"reflect"
	"testing"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/simd"
)

// apidiff allows a new field, but a literal without keys would stop compiling.
func TestStructsGainNoField(t *testing.T) {
	for typ, released := range map[reflect.Type]int{
		reflect.TypeFor[simd.CPU]():             8,
		reflect.TypeFor[builder.Builder]():      3,
		reflect.TypeFor[builder.CompileError](): 3,
		reflect.TypeFor[builder.Library]():      2,
		reflect.TypeFor[builder.Op]():           5,
		reflect.TypeFor[builder.Report]():       7,
		reflect.TypeFor[builder.TargetReport](): 5,
		reflect.TypeFor[adam.Config]():          9,
		reflect.TypeFor[adam.LossScale]():       3,
		reflect.TypeFor[adam.Options]():         8,
		reflect.TypeFor[adam.Param[float32]]():  4,
		reflect.TypeFor[adam.Result]():          2,
		reflect.TypeFor[adam.State[float32]]():  4,
	} {
		if typ.NumField() != released {
			t.Errorf("%v has %d fields, and was released with %d", typ, typ.NumField(), released)
		}
	}
}
