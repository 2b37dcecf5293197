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

// scriptVariables are those of every script.
func scriptVariables(t *testing.T) []string {
	// A target that needs no cross compiler. scalar alone does, since it stands for both architectures.
	native := map[string]simd.Target{"amd64": simd.AVX2, "arm64": simd.NEON}[runtime.GOARCH]
	variables := []string{
		"BEST=" + simd.Best().String(),
		"DEFINE=" + simd.Best().Define(),
		"NATIVE=" + native.String(),
		"CC=" + testtool.CC,
		"GOPROXY=off",
		"GOFLAGS=-vet=off", // or go test would analyse the standard library anew for each platform
		"GOCACHE=" + goEnv(t, "GOCACHE"),
		"GOMODCACHE=" + goEnv(t, "GOMODCACHE"),
	}
	for _, name := range []string{"SIMDOP_MAX_TARGET", "SIMDOP_REQUIRE_TOOLS", "GOGC", "PKG_CONFIG_PATH"} {
		variables = append(variables, name+"="+os.Getenv(name))
	}
	return variables
}

// userModule returns the go.mod of someone else's module, which requires this checkout.
func userModule(t *testing.T) string {
	path := checkout
	if strings.Contains(path, " ") { // vendor/modules.txt cannot hold such a path
		path = filepath.Join(t.TempDir(), "simdop")
		must(0, os.Symlink(checkout, path))
	}
	mod := string(must(os.ReadFile(checkout + "/go.mod")))
	mod = strings.Replace(mod, "module "+modulePath, "module example.com/user", 1)
	mod = strings.Replace(mod, "\ntool ", "\n// tool ", 1)
	return mod + fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", modulePath, path)
}

// condition says whether a script's [name] holds.
func condition(t *testing.T, name string) (bool, error) {
	var missing error
	switch program, isProgram := strings.CutPrefix(name, "has:"); {
	case name == "toolchains":
		return testtool.Toolchains(), nil
	case name == "cc-is-clang": // as on macOS, where gcc is clang too
		return strings.Contains(testtool.Run(t, exec.Command(testtool.CC, "--version")), "clang"), nil
	case name == "highway":
		missing = exec.Command("pkg-config", "--atleast-version=1.2", "libhwy").Run()
	case !isProgram:
		return false, fmt.Errorf("the condition %s is unknown", name)
	case testtool.IsOtherToolchain(program) && !testtool.Toolchains():
		return false, nil
	default:
		_, missing = exec.LookPath(program)
	}
	if missing != nil && testtool.Required() {
		return false, fmt.Errorf("%s is required: %w", name, missing)
	}
	return missing == nil, nil
}

func TestScripts(t *testing.T) {
	testtool.Need(t, "go", testtool.CC)
	variables, mod := scriptVariables(t), userModule(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, variables...)
			env.Setenv("SIMDOP_CACHE", env.WorkDir+"/.cache")
			testtool.Write(t, env.WorkDir+"/go.mod", mod)
			testtool.Write(t, env.WorkDir+"/go.sum", string(must(os.ReadFile(checkout+"/go.sum"))))
			return nil
		},
		Condition: func(name string) (bool, error) { return condition(t, name) },
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"crlf": func(ts *testscript.TestScript, _ bool, files []string) {
				for _, file := range files {
					testtool.Write(t, ts.MkAbs(file), strings.ReplaceAll(ts.ReadFile(file), "\n", "\r\n"))
				}
			},
		},
	})
}
