package jit

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/simdop/simdop/builder/internal/bind"
)

// paramLimit is how many parameters of any types purego can pass.
const paramLimit = 32

// Bind returns the C function of the given name, which is marked SIMDOP_EXPORT.
// F must be the type that simdop gen would give it, with any struct of the same
// layout, and the result checks its lengths in the same way. A function that returns
// a struct is refused.
//
// The C function may have up to 32 parameters. With more, it binds only if enough of
// them are floats, which have registers of their own.
//
// A call goes through reflection, and allocates. Where that counts, generate a package with simdop gen --asm.
func Bind[F any](m *Module, name string) (F, error) {
	var f F
	if err := m.bind(reflect.ValueOf(&f).Elem(), name); err != nil {
		return f, fmt.Errorf("jit: %w", err)
	}
	return f, nil
}

func (m *Module) signature(name string) (bind.Func, error) {
	var names []string
	var decls []bind.Decl
	for _, f := range m.manifest.Functions {
		names = append(names, f.Name)
		if f.Name == name {
			decls = append(decls, f.Decl())
		}
	}
	switch len(decls) {
	case 0:
		return bind.Func{}, fmt.Errorf("the op has no function %q; those marked SIMDOP_EXPORT are %q", name, names)
	case 1:
		return decls[0].Bind()
	}
	return bind.Func{}, decls[1].Errorf("%s has another prototype at %v; make them agree", name, decls[0].Position)
}

func (m *Module) bind(to reflect.Value, name string) error {
	f, err := m.signature(name)
	if err != nil {
		return err
	}
	if f.Result.IsStruct() {
		return f.Errorf("%s returns the struct %s, which Bind cannot take; let it fill an array of one, as in %[2]s out[1], or use simdop gen", name, f.Result)
	}
	var args, results []reflect.Type
	given := to.Type()
	if given.Kind() == reflect.Func {
		args, results = slices.Collect(given.Ins()), slices.Collect(given.Outs())
	}
	fits := func(p bind.Param, t reflect.Type) bool {
		if p.IsString {
			return t == reflect.TypeFor[string]()
		}
		if p.Bound != nil {
			return t.Kind() == reflect.Slice && t.Name() == "" && p.Type.Fits(t.Elem())
		}
		return p.Type.Fits(t)
	}
	if given.Kind() != reflect.Func || !slices.EqualFunc(f.Args(), args, fits) || len(results) != min(f.Result.Size, 1) || len(results) > 0 && !f.Result.Fits(results[0]) {
		return fmt.Errorf("%s is a %s, not a %v", name, f.GoType(), given)
	}
	params := make([]reflect.Type, len(f.Params))
	for i, p := range f.Params {
		if p.LengthOf > 0 {
			params[i] = reflect.TypeFor[int]()
			continue
		}
		params[i], args = args[0], args[1:]
		if p.Bound != nil {
			params[i] = reflect.TypeFor[unsafe.Pointer]()
		}
	}
	address, err := dlsym(m.handle, name)
	if err != nil {
		return err
	}
	raw, err := register(params, results, address)
	if err != nil && len(params) > paramLimit {
		return f.Errorf("%s has %d parameters, and Bind is limited to %d; pass some in an array or a struct, or use simdop gen", name, len(params), paramLimit)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	call := func(args []reflect.Value) []reflect.Value { return raw.Call(forC(f, args)) }
	if m.manifest.SetsMode {
		if call, err = m.keepingMode(call); err != nil {
			return err
		}
	}
	to.Set(reflect.MakeFunc(given, call))
	return nil
}

// forC turns Go's arguments into C's, and panics if they break a bound.
func forC(f bind.Func, args []reflect.Value) []reflect.Value {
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
			sizes[i], values[i] = v.Len(), reflect.ValueOf(v.UnsafePointer())
		case v.CanInt():
			sizes[i] = int(v.Int())
		case v.CanUint():
			sizes[i] = int(v.Uint()) // what is too large turns negative
		case v.Kind() == reflect.Bool && v.Bool():
			sizes[i] = 1
		}
	}
	f.Check(sizes)
	return values
}
