//go:build linux || darwin

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/simdop/simdop/builder/internal/testtool"
	"github.com/simdop/simdop/simd"
)

const modulePath = "github.com/simdop/simdop"

var checkout = must(filepath.Abs("../../.."))

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"simdop": main}) }

func goEnv(t *testing.T, name string) string {
	return strings.TrimSpace(testtool.Run(t, exec.Command("go", "env", name)))
}

// Each script runs in someone else's module, which requires this checkout.
func TestScripts(t *testing.T) {
	testtool.Need(t, "go", "gcc")
	variables := []string{"BEST=" + simd.Best().String(), "DEFINE=" + simd.Best().Define(), "SIMDOP_MAX_TARGET=" + os.Getenv("SIMDOP_MAX_TARGET"), "GOPROXY=off",
		"SIMDOP_REQUIRE_TOOLS=" + os.Getenv("SIMDOP_REQUIRE_TOOLS"), "GOGC=" + os.Getenv("GOGC"),
		"GOFLAGS=-vet=off"} // or go test would analyse the standard library anew for each platform
	for _, name := range []string{"GOCACHE", "GOMODCACHE"} {
		variables = append(variables, name+"="+goEnv(t, name))
	}
	variables = append(variables, "PKG_CONFIG_PATH="+os.Getenv("PKG_CONFIG_PATH"))
	// A target that needs no cross compiler. scalar alone does, since it stands for both architectures.
	native := map[string]simd.Target{"amd64": simd.AVX2, "arm64": simd.NEON}[runtime.GOARCH]
	variables = append(variables, "NATIVE="+native.String())
	mod := strings.Replace(string(must(os.ReadFile(checkout+"/go.mod"))), "module "+modulePath, "module example.com/user", 1)
	mod = strings.Replace(mod, "\ntool ", "\n// tool ", 1) + fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", modulePath, checkout)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, variables...)
			env.Setenv("SIMDOP_CACHE", env.WorkDir+"/.cache")
			testtool.Write(t, env.WorkDir+"/go.mod", mod)
			testtool.Write(t, env.WorkDir+"/go.sum", string(must(os.ReadFile(checkout+"/go.sum"))))
			return nil
		},
		Condition: func(condition string) (bool, error) {
			if condition == "gcc-is-clang" { // as on macOS
				return strings.Contains(testtool.Run(t, exec.Command("gcc", "--version")), "clang"), nil
			}
			program, ok := strings.CutPrefix(condition, "has:")
			_, err := exec.LookPath(program)
			if condition == "highway" {
				ok = true
				err = exec.Command("pkg-config", "--atleast-version=1.2", "libhwy").Run()
			}
			if ok && (err == nil || !testtool.Required()) {
				return err == nil, nil
			}
			return false, fmt.Errorf("%s is unknown, or required and missing", condition)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"crlf": func(ts *testscript.TestScript, _ bool, files []string) {
				for _, file := range files {
					testtool.Write(t, ts.MkAbs(file), strings.ReplaceAll(ts.ReadFile(file), "\n", "\r\n"))
				}
			},
		},
	})
}
