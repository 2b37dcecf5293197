package jit

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/simdop/simdop/builder/internal/cdecl"
	"github.com/simdop/simdop/builder/internal/manifest"
)

// Bind returns the C function of the given name, which is marked SIMDOP_EXPORT.
// F must be the type that simdop gen would give it, and the result checks its
// lengths in the same way. A call goes through reflection, and allocates.
func Bind[F any](m *Module, name string) (F, error) {
	var f F
	if err := m.bind(reflect.ValueOf(&f).Elem(), name); err != nil {
		return f, fmt.Errorf("jit: %w", err)
	}
	return f, nil
}

func (m *Module) signature(name string) (cdecl.Func, error) {
	i := slices.IndexFunc(m.manifest.Functions, func(f manifest.Function) bool { return f.Name == name })
	if i < 0 {
		var names []string
		for _, f := range m.manifest.Functions {
			names = append(names, f.Name)
		}
		return cdecl.Func{}, fmt.Errorf("the op has no function %q; those marked SIMDOP_EXPORT are %q", name, names)
	}
	f := m.manifest.Functions[i]
	return cdecl.Scan(f.Path, []byte(strings.Repeat("\n", f.Line-1)+"SIMDOP_EXPORT "+f.Prototype+";")).Exports[0].Bind()
}

func (m *Module) bind(to reflect.Value, name string) error {
	f, err := m.signature(name)
	if err != nil {
		return err
	}
	var args, results []reflect.Type
	given := to.Type()
	if given.Kind() == reflect.Func {
		args, results = slices.Collect(given.Ins()), slices.Collect(given.Outs())
	}
	if given.Kind() != reflect.Func || reflect.FuncOf(args, results, false).String() != f.GoType() {
		return fmt.Errorf("%s is a %s, not a %v", name, f.GoType(), given)
	}
	params := make([]reflect.Type, len(f.Params))
	for i, p := range f.Params {
		if p.LengthOf > 0 {
			params[i] = reflect.TypeFor[int]()
			continue
		}
		if params[i], args = args[0], args[1:]; p.Bound != nil {
			params[i] = reflect.TypeFor[unsafe.Pointer]()
		}
	}
	address, err := dlsym(m.handle, name)
	if err != nil {
		return err
	}
	raw := reflect.New(reflect.FuncOf(params, results, false))
	if err := register(raw.Interface(), address); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	to.Set(reflect.MakeFunc(given, func(args []reflect.Value) []reflect.Value { return raw.Elem().Call(forC(f, args)) }))
	return nil
}

// forC turns Go's arguments into C's, and panics if they break a bound.
func forC(f cdecl.Func, args []reflect.Value) []reflect.Value {
	values, sizes := make([]reflect.Value, len(f.Params)), make([]int, len(f.Params))
	for i, p := range f.Params {
		if p.LengthOf == 0 {
			values[i], args = args[0], args[1:]
		}
	}
	for i, p := range f.Params {
		switch v := values[i]; {
		case p.LengthOf > 0:
			sizes[i] = values[p.LengthOf].Len()
			values[i] = reflect.ValueOf(sizes[i])
		case p.Bound != nil:
			if want := p.Bound.Eval(sizes); v.Len() != want {
				value := strconv.Itoa(want)
				if want < 0 {
					value = "negative, too large or undefined"
				}
				panic(fmt.Sprintf("%s: %s has %d elements, and its bound %s is %s", f.Name, p.Name, v.Len(), p.Bound.Text, value))
			}
			values[i] = reflect.ValueOf(v.UnsafePointer())
		case v.CanInt():
			if sizes[i] = int(v.Int()); sizes[i] < 0 && p.Type == "size_t" {
				panic(fmt.Sprintf("%s: %s is %d, and cannot be negative", f.Name, p.Name, sizes[i]))
			}
		case v.CanUint():
			sizes[i] = int(v.Uint()) // what is too large turns negative
		}
	}
	return values
}
