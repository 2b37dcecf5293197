//go:build !cgo

package cadam

func adamStepGo(_, _, _, _, _ []float32, _ int64, _ uint32, _, _, _, _, _ float64) {
	panic("cadam needs cgo; package adam is the same step without it")
}
