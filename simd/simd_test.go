package simd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/cpuid/v2"
	"golang.org/x/sys/cpu"
)

// Written out again, so that a slip in the table shows.
var (
	forAVX2   = strings.Fields("sse3 ssse3 sse41 sse42 popcnt avx avx2 fma f16c")
	forAVX512 = strings.Fields("avx512 avx512f avx512cd avx512bw avx512dq avx512vl")
)

func allBut(missing ...string) func(extensionRow) bool {
	return func(e extensionRow) bool { return !slices.Contains(missing, cmp.Or(e.godebug, e.Name)) }
}

func TestDecide(t *testing.T) {
	for _, c := range []struct {
		arch, limit, want string
		warns             bool
	}{
		{"amd64", "", "[avx512 avx2 scalar]", false},
		{"amd64", " AVX256 ", "[avx2 scalar]", false},
		{"amd64", "scalar", "[scalar]", false},
		{"amd64", "neon", "[avx512 avx2 scalar]", true},
		{"amd64", "sse9", "[avx512 avx2 scalar]", true},
		{"arm64", "", "[neon scalar]", false},
		{"arm64", "avx2", "[neon scalar]", true},
		{"riscv64", "", "[scalar]", false},
		{"ppc64le", "", "[scalar]", false},
		{"386", "", "[scalar]", false},
	} {
		if v := decide(c.arch, allBut(), c.limit); fmt.Sprint(v.supported) != c.want || (v.warning != "") != c.warns {
			t.Errorf("%+v: got %v and the warning %q", c, v.supported, v.warning)
		}
	}
}

func TestAnyMissingFeatureGivesTheNextTargetDown(t *testing.T) {
	for want, features := range map[Target][]string{Scalar: forAVX2, AVX2: forAVX512} {
		for _, missing := range features {
			v := decide("amd64", allBut(missing), "avx512")
			if err := v.ruledOut[AVX512]; v.supported[0] != want || !errors.Is(err, ErrUnsupported) || !strings.Contains(err.Error(), missing+" is missing") {
				t.Errorf("without %s: got %v and %v", missing, v.supported, err)
			}
		}
	}
}

func TestEachExtensionOfATargetReadsItsOwnFlag(t *testing.T) {
	host() // before the flags change
	x86, arm := cpu.X86, cpu.ARM64
	defer func() { cpu.X86, cpu.ARM64 = x86, arm }()
	spellings := map[string]string{"pclmul": "pclmulqdq", "vaes": "avx512vaes", "vpclmulqdq": "avx512vpclmulqdq", "gfni": "avx512gfni"}
	for _, r := range table {
		flags := reflect.ValueOf(&cpu.ARM64).Elem()
		if r.arch == "amd64" {
			flags = reflect.ValueOf(&cpu.X86).Elem()
		}
		for _, name := range r.needs() {
			e := findExtension(extensions(), r.arch, name)
			if name == "sse" || name == "sse2" {
				continue
			}
			for _, isSet := range []bool{true, false} {
				cpu.X86.HasAVX512, cpu.X86.HasAVX512F = true, true
				flags.FieldByName("Has" + strings.ToUpper(cmp.Or(spellings[name], e.godebug, e.Name))).SetBool(isSet)
				if findExtension(extensions(), r.arch, name).present != isSet {
					t.Errorf("%s reads another flag for %s", r.name, name)
				}
			}
		}
	}
}

func TestSpec(t *testing.T) {
	for target, want := range map[Target]string{
		Scalar:  "{Scalar     []}",
		NEONDot: "{NEONDot SIMDOP_NEONDOT armv8.2-a+dotprod dotprod,lse,crc,rdm HWY_NEON [{lse atomics false} {crc32 crc32 false} {rdm qrdmx false} {dotprod dotprod true}]}",
	} {
		if got := fmt.Sprint(target.Spec()); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	if got := AVX2.Spec(); got.Attribute != "avx,avx2,fma,f16c" || len(got.Extensions) != 11 || got.TierMacro != "" {
		t.Errorf("got %v", got)
	}
}

func TestATierNeedsEachOfItsFeatures(t *testing.T) {
	for tier, features := range map[Target]string{
		AVX512ICL: "avx512vnni avx512vbmi avx512vbmi2 avx512vpopcntdq avx512bitalg bmi1 bmi2 avx512ifma aes pclmul vaes vpclmulqdq gfni",
		NEONDot:   "asimddp asimdrdm atomics crc32",
	} {
		both := []Target{tier.Parent(), tier}
		if v := decide(tier.Arch(), allBut(), ""); v.pick(both) != tier || v.supported[0] != tier.Parent() || tier.Define() != tier.Parent().Define() {
			t.Errorf("with every feature, %v is picked and %v are supported", v.pick(both), v.supported)
		}
		for missing := range strings.FieldsSeq(features) {
			if v := decide(tier.Arch(), allBut(missing), ""); v.pick(both) != tier.Parent() || !strings.Contains(v.ruledOut[tier].Error(), missing+" is missing") {
				t.Errorf("without %s: got %v and %v", missing, v.pick(both), v.ruledOut[tier])
			}
		}
	}
	for _, missing := range slices.Concat(forAVX2, forAVX512) {
		if decide("amd64", allBut(missing), "").ruledOut[AVX512ICL] == nil {
			t.Errorf("avx512icl may run without %s", missing)
		}
	}
	if got := fmt.Sprint(Tiers(), AVX512ICL.Parent(), NEONDot.Parent(), AVX2.Parent(), Auto.Parent(), NEONDot.Features()); got != "[avx512icl neondot] avx512 neon avx2 auto []" {
		t.Errorf("got %s", got)
	}
}

func TestPick(t *testing.T) {
	for _, c := range []struct {
		limit string
		among []Target
		want  Target
	}{
		{"", []Target{Scalar, AVX2, AVX512}, AVX512},
		{"", []Target{AVX2, Scalar}, AVX2},
		{"", []Target{NEON, 99}, Scalar},
		{"", nil, Scalar},
		{"", []Target{AVX512, AVX512ICL}, AVX512ICL},
		{"", []Target{Auto}, AVX512},
		{"avx512icl", []Target{AVX512ICL}, AVX512ICL},
		{"avx512", []Target{AVX2, AVX512ICL}, AVX2},
		{"", []Target{AVX2, Auto}, AVX512},
		{"avx2", []Target{Auto}, AVX2},
		{"avx2", []Target{AVX512, AVX2}, AVX2},
		{"avx2", []Target{AVX512}, Scalar},
	} {
		if got := decide("amd64", allBut(), c.limit).pick(c.among); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	if got := Pick(All()...); got != Best() {
		t.Errorf("among all targets, Pick gives %v and Best %v", got, Best())
	}
}

func TestListsAreTheCallersOwn(t *testing.T) {
	clear(All())
	clear(Supported())
	if got := fmt.Sprint(All()); got != "[avx512 avx2 neon scalar]" || Best() == Auto {
		t.Errorf("All is %s, and Best is %v", got, Best())
	}
}

func TestCheckRefusesWhatIsNoTarget(t *testing.T) {
	if err := Target(99).Check(); !errors.Is(err, ErrUnsupported) || err.Error() != "Target(99) is not usable: there is no such target" {
		t.Errorf("got %v", err)
	}
}

// Other tests skip what Check rules out, so a CPU that has a target must not be told otherwise.
func TestHostGetsAllThatItHas(t *testing.T) {
	if Host().Cap != Auto || strings.Contains(os.Getenv("GODEBUG"), "cpu.") {
		t.Skip("targets are turned off")
	}
	avx2 := runtime.GOARCH == "amd64" && cpuid.CPU.Supports(cpuid.AVX, cpuid.AVX2, cpuid.FMA3, cpuid.F16C)
	avx512 := avx2 && cpuid.CPU.Supports(cpuid.AVX512F, cpuid.AVX512CD, cpuid.AVX512BW, cpuid.AVX512DQ, cpuid.AVX512VL)
	for target, has := range map[Target]bool{Scalar: true, AVX2: avx2, AVX512: avx512, NEON: runtime.GOARCH == "arm64"} {
		if err := target.Check(); (err == nil) != has {
			t.Errorf("cpuid says %v of %v, and Check says %v", has, target, err)
		}
	}
}

// The mage target test says what each of its runs, and each emulated CPU, must choose.
func TestBestIsTheOneExpected(t *testing.T) {
	want := os.Getenv("SIMDOP_TEST_BEST")
	if want == "" {
		t.Skip("SIMDOP_TEST_BEST is not set")
	}
	if Best().String() != want {
		t.Fatalf("Best is %v, want %s", Best(), want)
	}
}

func TestEnvironmentIsHonoured(t *testing.T) {
	if os.Getenv("SIMDOP_TEST_PRINT") != "" {
		fmt.Println(Best().Define(), Supported())
		return
	}
	if testing.Short() || runtime.GOARCH != "amd64" {
		t.Skip("starts other processes, on amd64")
	}
	for setting, want := range map[string]string{
		"GODEBUG=cpu.f16c=off":     "-D__SCALAR__ [scalar]",
		"SIMDOP_MAX_TARGET=scalar": "-D__SCALAR__ [scalar]",
		"SIMDOP_MAX_TARGET=sm_70":  `ignoring SIMDOP_MAX_TARGET="sm_70"`,
	} {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "SIMDOP_TEST_PRINT=1", setting)
		if out, err := cmd.CombinedOutput(); err != nil || strings.Count(string(out), want) != 1 {
			t.Errorf("with %s: %v\n%s", setting, err, out)
		}
	}
}

func TestDefine(t *testing.T) {
	for target, want := range map[Target]string{
		AVX512: "-D__AVX512__", AVX2: "-D__AVX256__", NEON: "-D__NEON__", Scalar: "-D__SCALAR__", 99: "-D__SCALAR__", Auto: Best().Define(),
	} {
		if got := target.Define(); got != want {
			t.Errorf("%v has the define %q, want %q", target, got, want)
		}
	}
}

func TestParseTargets(t *testing.T) {
	for list, want := range map[string][]Target{
		"avx2;avx512":               {AVX2, AVX512},
		"avx2, avx512":              {AVX2, AVX512},
		" AVX2  avx512;":            {AVX2, AVX512},
		"avx-512\tavx256,,avx512\n": {AVX512, AVX2},
		"":                          {Best()},
		" ;, ":                      {Best()},
		"auto Native":               {Best()},
		"all,NEONDot":               {AVX512, AVX2, NEON, Scalar, NEONDot},
		"scalar all":                {Scalar, AVX512, AVX2, NEON},
	} {
		if got, err := ParseTargets(list); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %v, %v; want %v", list, got, err, want)
		}
	}
	_, err := ParseTargets("avx2,sm_70")
	if want := `simd: unknown target "sm_70"; the valid names are avx512icl, avx512, avx2, neondot, neon, scalar, auto, all`; !errors.Is(err, ErrUnknownTarget) || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestOnlyWith(t *testing.T) {
	if got := AVX2.OnlyWith(); got != AVX2 {
		t.Errorf("with no extension, got %v", got)
	}
	if got := AVX2.OnlyWith("one that is yet to come"); got != Scalar {
		t.Errorf("with an unknown extension, got %v", got)
	}
}
