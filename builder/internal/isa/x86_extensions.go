package isa

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/arch/x86/x86asm"
)

// avx512 is what the target of that name has. No CPU in use has only some of it.
const avx512 = "avx512f avx512cd avx512bw avx512dq avx512vl"

// rulesAMD64 give the extensions of an instruction by its form and its mnemonic. The first
// rule that matches counts. A test holds them to the GNU assembler, for all that x86asm reads.
var rulesAMD64 = []struct{ form, mnemonic, extensions string }{
	{"legacy", `addsubp.|h(add|sub)p.|lddqu|movddup|movs[hl]dup|fisttp`, "sse3"},
	{"legacy", `pabs.|palignr|ph(add|sub)s?.|pmaddubsw|pmulhrsw|pshufb|psign.`, "ssse3"},
	{"legacy", `blendv?p.|dpp.|(extract|insert)ps|movntdqa|mpsadbw|packusdw|pblend(vb|w)|pcmpeqq|p(extr|insr)[bdq]|phminposuw|` +
		`p(max|min)(sb|sd|ud|uw)|pmov[sz]x..|pmuldq|pmulld|ptest|round..`, "sse4.1"},
	{"legacy0f3a", `pextrw`, "sse4.1"},
	{"legacy", `crc32|pcmp[ei]str[im]|pcmpgtq`, "sse4.2"},
	{"legacy", `popcnt`, "popcnt"},
	{"legacy", `lzcnt`, "lzcnt"},
	{"legacy", `tzcnt`, "bmi1"}, // but a compiler may mean rep bsf by it
	{"legacy", `movbe`, "movbe"},
	{"legacy", `ad[co]x`, "adx"},
	{"legacy", `aes.*`, "aes"},
	{"legacy", `pclmulqdq`, "pclmul"},
	{"legacy", `gf2p8.*`, "gfni"},
	{"legacy", `sha(1|256).*`, "sha"},
	{"legacy", `cmpxchg16b`, "cx16"},
	{"legacy", `[ls]ahf`, "sahf"},
	{"legacy", `rdrand`, "rdrand"},
	{"legacy", `rdtscp`, "rdtscp"},
	{"legacy", `xgetbv`, "xsave"},
	{"legacy", `x(save|rstor|setbv|abort|begin|end|test).*|(rd|wr)[fg]sbase|invpcid|monitor|mwait|movnts[sd]|prefetchw`, Undetectable},
	{"legacy", `.*`, ""},

	{"vex", `andn|bextr|bls(i|msk|r)`, "bmi1"},
	{"vex", `bzhi|mulx|pdep|pext|rorx|s[ah][lr]x`, "bmi2"},
	{"vex", `k.*`, avx512},
	{"vex128", `vaes.*`, "avx aes"},
	{"vex128", `vpclmulqdq`, "avx pclmul"},
	{"vex", `vaes.*`, "avx aes vaes"},
	{"vex", `vpclmulqdq`, "avx pclmul vpclmulqdq"},
	{"vex", `vgf2p8.*`, "avx gfni"},
	{"vex", `vpdp(bus|wss)ds?`, "avxvnni"},
	{"vex", `vpdpb(ss|su|uu)ds?`, "avxvnniint8"},
	{"vex", `vpmadd52.*`, "avxifma"},
	{"vex", `vpdp.*|vbcstne.*|vcvtne.*|vsha512.*|vsm[34].*`, Undetectable},
	{"vex", `vfn?m(add|sub).*`, "fma"},
	{"vex", `vcvtph2ps|vcvtps2ph`, "f16c"},
	{"vex", `vp?gather.*|vpblendd|vpbroadcast.|vpmaskmov.|vps(ll|r[al])v.|v(broadcast|extract|insert|perm2)i128|vperm(d|q|p.)`, "avx2"},
	{"vex", `vperm.*|vptest`, "avx"},
	{"vex256", `vp.*|vmovntdqa|vmpsadbw`, "avx2"},
	{"vex...registers", `vbroadcasts.`, "avx2"},
	{"vex", `.*`, "avx"},

	{"evex", `vaes.*`, avx512 + " aes vaes"},
	{"evex", `vpclmulqdq`, avx512 + " pclmul vpclmulqdq"},
	{"evex", `vgf2p8.*`, avx512 + " gfni"},
	{"evex", `vperm([it]2)?b|vpmultishiftqb`, avx512 + " avx512vbmi"},
	{"evex", `vp(compress|expand)[bw]|vpsh[lr]dv?[wdq]`, avx512 + " avx512vbmi2"},
	{"evex", `vpdp(bus|wss)ds?`, avx512 + " avx512vnni"},
	{"evex", `vpopcnt[bw]|vpshufbitqmb`, avx512 + " avx512bitalg"},
	{"evex", `vpopcnt[dq]`, avx512 + " avx512vpopcntdq"},
	{"evex", `vpmadd52.*`, avx512 + " avx512ifma"},
	{"evex", `vcvtne2?ps2bf16|vdpbf16ps`, avx512 + " avx512bf16"},
	{"evex", `vp2intersect.`, avx512 + " avx512vp2intersect"},
	{"evex", `vcvtph2ps|vcvtps2ph`, avx512},
	// Those of the Xeon Phi, of half precision, of APX and of AVX10.2.
	{"evex", `k.*|v4f.*|vp4dp.*|vexp2p.|v(rcp|rsqrt)28..|v(gather|scatter)pf.*`, Undetectable},
	{"evex", `.*(ph|sh|phx|bf16|bf8|hf8)|vpdp.*|vdpphps|vminmax.*|vu?comx..|vmpsadbw|vsm4.*`, Undetectable},
	{"evex", `.*`, avx512},
}

// form names how an instruction is encoded, as far as its extensions depend on that.
func form(inst x86asm.Inst) string {
	for i, prefix := range inst.Prefix {
		switch prefix & 0xff {
		case evex:
			return "evex"
		case vex2:
			return vexForm(inst, inst.Prefix[i+1])
		case vex3:
			return vexForm(inst, inst.Prefix[i+2])
		}
	}
	if inst.Opcode>>16 == 0x0f3a {
		return "legacy0f3a"
	}
	return "legacy"
}

func vexForm(inst x86asm.Inst, lastByte x86asm.Prefix) string {
	const lengthBit = 4
	form := "vex128"
	if lastByte&lengthBit != 0 {
		form = "vex256"
	}
	if _, ok := inst.Args[1].(x86asm.Reg); ok {
		form += "registers"
	}
	return form
}

// isMisread reports whether x86asm has taken a newer instruction for an older one,
// by passing over the bits that tell them apart.
func isMisread(code []byte, inst x86asm.Inst) bool {
	if code[0] == evex {
		const prefix66, prefixF3 = 1, 2
		hasNewerMap := code[1]&0x0c != 0
		lacksFixedBit := code[2]&0x04 == 0
		prefix, opcode := code[2]&3, code[4]
		isNewerMove := inst.Op == x86asm.VMOVD && (prefix == prefixF3 || prefix == prefix66 && opcode == 0xd6)
		return hasNewerMap || lacksFixedBit || isNewerMove
	}
	switch inst.Op {
	case x86asm.CLFLUSH, x86asm.LFENCE, x86asm.MFENCE, x86asm.SFENCE, x86asm.WBINVD, x86asm.VZEROUPPER, x86asm.VZEROALL:
		return inst.Prefix[0] != 0
	case x86asm.RDRAND:
		isRepeat := func(prefix x86asm.Prefix) bool { return prefix&0xfe == x86asm.PrefixREPN }
		return inst.Args[0] == nil || slices.ContainsFunc(inst.Prefix[:], isRepeat)
	}
	return false
}

var patternsAMD64 = sync.OnceValue(func() (patterns []*regexp.Regexp) {
	for _, rule := range rulesAMD64 {
		patterns = append(patterns, regexp.MustCompile(`^`+rule.form+`\w* (`+rule.mnemonic+`)$`))
	}
	return patterns
})

// knownAMD64 remembers the results of extensionsAMD64, since an image repeats a few instructions.
var knownAMD64 sync.Map

func extensionsAMD64(form, mnemonic string) []string {
	key := form + " " + mnemonic
	if known, ok := knownAMD64.Load(key); ok {
		return known.([]string)
	}
	for i, pattern := range patternsAMD64() {
		if pattern.MatchString(key) {
			extensions := strings.Fields(rulesAMD64[i].extensions)
			knownAMD64.Store(key, extensions)
			return extensions
		}
	}
	return []string{Undetectable}
}
