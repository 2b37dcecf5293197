//go:build linux || darwin

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	"github.com/simdop/simdop/builder/internal/testtool"
)

const release = "v0.1.0"

// unoptimized halves the time that each user spends compiling simdop and its imports.
const unoptimized = "'-gcflags=github.com/...=-N -l -dwarf=false' '-gcflags=golang.org/...=-N -l -dwarf=false'"

// A user has an empty directory and module cache, and finds simdop only as published.
type user struct {
	t   *testing.T
	dir string
	env []string
}

func newUser(t *testing.T) *user {
	testtool.NeedToolchains(t) // it compiles simdop anew, in a module cache of its own
	testtool.Need(t, "go", testtool.CC, "sh")
	t.Parallel()
	home := t.TempDir()
	return &user{t, t.TempDir(), append(os.Environ(),
		"GOMODCACHE="+home+"/mod", "GOBIN="+home+"/bin", "PATH="+home+"/bin:"+os.Getenv("PATH"), "SIMDOP_CACHE="+home+"/cache",
		"GOFLAGS=-modcacherw "+unoptimized, "GOWORK=off", "GOSUMDB=off", "CGO_CFLAGS=", "GOPROXY="+otherModules(t))}
}

// otherModules is a GOPROXY that starts with what this machine has downloaded.
func otherModules(t *testing.T) string {
	return "file://" + goEnv(t, "GOMODCACHE") + "/cache/download," + goEnv(t, "GOPROXY")
}

func (u *user) run(script string) string {
	u.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = u.dir, u.env
	return testtool.Run(u.t, cmd)
}

func (u *user) expect(script, pattern string) {
	u.t.Helper()
	if out := u.run(script); !regexp.MustCompile(pattern).MatchString(out) {
		u.t.Errorf("%s\nprints\n%s\nwant %s", script, out, pattern)
	}
}

// sources copies a module of the checkout, without what has been built there.
func sources(t *testing.T, subdir string) string {
	from, to := filepath.Join(checkout, subdir), t.TempDir()
	for _, file := range must(zip.CheckDir(from)).Valid {
		if name := must(filepath.Rel(from, file)); !strings.HasPrefix(name, ".") {
			testtool.Write(t, filepath.Join(to, name), string(must(os.ReadFile(file))))
		}
	}
	return to
}

func (u *user) publishZips(subdirs ...string) {
	proxy := u.t.TempDir()
	for _, subdir := range subdirs {
		version, dir := module.Version{Path: path.Join(modulePath, subdir), Version: release}, sources(u.t, subdir)
		var archive bytes.Buffer
		must(0, zip.CreateFromDir(&archive, version, dir))
		for name, content := range map[string]string{
			"list": release, release + ".info": fmt.Sprintf(`{"Version": %q}`, release),
			release + ".mod": string(must(os.ReadFile(dir + "/go.mod"))), release + ".zip": archive.String(),
		} {
			testtool.Write(u.t, filepath.Join(proxy, version.Path, "@v", name), content)
		}
	}
	// The go command asks for each prefix of a package's path as a module. These have no versions.
	for _, dir := range strings.Fields("../.. .. adam builder builder/cmd builder/cmd/simdop builder/optest simd") {
		testtool.Write(u.t, filepath.Join(proxy, modulePath, dir, "@v/list"), "")
	}
	u.env = append(u.env, "GOPROXY=file://"+proxy+","+otherModules(u.t))
}

func (u *user) publishRepository() {
	testtool.Need(u.t, "git")
	repository := sources(u.t, ".")
	u.env = append(u.env, "GONOPROXY="+modulePath, "GIT_CONFIG_GLOBAL="+testtool.Write(u.t, u.t.TempDir()+"/config", fmt.Sprintf(
		"[user]\nname = test\nemail = test@example.com\n[protocol \"file\"]\nallow = always\n[url \"file://%s\"]\ninsteadOf = https://%s\n", repository, modulePath)),
		"GIT_ALLOW_PROTOCOL=file")
	u.run(fmt.Sprintf("cd %q; git init -q; git add .; git commit -qm release; git tag %s", repository, release))
}

func TestInstall(t *testing.T) {
	for name, publish := range map[string]func(*user){"zip": func(u *user) { u.publishZips(".") }, "git": (*user).publishRepository} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			publish(u)
			u.expect("go install "+modulePath+"/builder/cmd/simdop@"+release+"; simdop version", "simdop "+release)
			testtool.Write(t, u.dir+"/c/saxpy.c", string(must(os.ReadFile("../../jit/testdata/saxpy.c"))))
			u.expect("simdop build -o out c/saxpy.c -- -Wall -Wextra -Werror", `out/\w+/libsaxpy`)

			testtool.Write(t, u.dir+"/main.go", `package main
				import "fmt"
				import "`+modulePath+`/adam"
				func main() {
					w := []float32{1}
					fmt.Println(adam.Step(w, []float32{1}, new(adam.State[float32]), adam.DefaultConfig()), w)
				}`)
			u.expect("go mod init example.com/user; go get "+modulePath+"/adam@"+release+"; CGO_ENABLED=0 go build; ./user", `<nil> \[0.999\]`)
			u.expect(`go version -m user | awk '$1 == "dep" { print $2 }'`, `^github.com/klauspost/cpuid/v2\n`+modulePath+`\ngolang.org/x/sys\n$`)
		})
	}
}

func TestGorgoniaModuleResolves(t *testing.T) {
	u := newUser(t)
	u.publishZips(".", "adam/gorgonia")
	u.run("go mod init example.com/user; go get " + modulePath + "/adam/gorgonia@" + release)
	u.expect("go list -deps -f '{{.Module}}' "+modulePath+"/adam/gorgonia | sort -u", `(?s)simdop `+release+`.*assume-no-moving-gc v0.0.0-2023`)
}

// The tutorial's sh blocks are run. Its other blocks are files, named in their first line.
func TestTutorial(t *testing.T) {
	testtool.Need(t, "clang")
	u := newUser(t)
	u.publishZips(".")
	var script strings.Builder
	page := string(must(os.ReadFile(checkout + "/docs/writing-an-op.md")))
	for _, block := range regexp.MustCompile("(?s)```(sh|c|go)\n(?:// (\\S+)\n\n?)?(.*?)```").FindAllStringSubmatch(strings.ReplaceAll(page, "\r", ""), -1) {
		if block[1] == "sh" {
			script.WriteString(block[3])
		} else {
			fmt.Fprintf(&script, "cat > %q <<'END'\n%sEND\n", block[2], block[3])
		}
	}
	u.expect(script.String(), `(?s)--- PASS: TestStep/scalar.*BenchmarkStep/scalar\S*\s+\d+\s+[\d.]+ ns/op.*BenchmarkStep/twin.*execs: \d+ .*liblion`)
}
