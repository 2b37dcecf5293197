package ops

// widthGo is what [Width] calls without cgo, once it has checked the lengths.
// This file is yours: simdop gen started it, and never writes it again.
func widthGo() int32 {
	return 0
}
