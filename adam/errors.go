package adam

import "github.com/simdop/simdop/adam/internal/fault"

// The kinds of error, for [errors.Is]. A target that the CPU lacks gives
// [simd.ErrUnsupported].
var (
	// ErrConfig is a hyperparameter, option, scale or step count out of range, or a save
	// that would spoil a model or a cache.
	ErrConfig = errConfig()
	// ErrLength is a slice or shape of the wrong size, or a row outside its table.
	ErrLength = errLength()
	// ErrName is a parameter name that is taken or cannot be stored, a parameter that was not
	// added, or a tensor that a model lacks.
	ErrName = errName()
	// ErrOverlap is memory that is written, and is shared with another slice.
	ErrOverlap = errOverlap()
	// ErrCheckpoint is a file that is truncated, corrupt or not of this model, or
	// that would pass a limit of the format.
	ErrCheckpoint = errCheckpoint()
)

// These keep the name of an internal package out of the documentation.

func errConfig() error     { return fault.ErrConfig }
func errLength() error     { return fault.ErrLength }
func errName() error       { return fault.ErrName }
func errOverlap() error    { return fault.ErrOverlap }
func errCheckpoint() error { return fault.ErrCheckpoint }
