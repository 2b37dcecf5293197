//go:build !race

package kernel

import "github.com/simdop/simdop/adam/internal/rule"

func raceStep(*Kernel, *Args, int, int, rule.Flags) {}
func raceRead([]byte)                               {}
