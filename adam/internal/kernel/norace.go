//go:build !race

package kernel

func raceStep(Layout, *Args, int, int) {}
func raceRead([]byte)                  {}
