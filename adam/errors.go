package adam

import "github.com/simdop/simdop/adam/internal/fault"

// The kinds of error, for [errors.Is]. A target that the CPU lacks gives
// [simd.ErrUnsupported].
var (
	// ErrConfig is a hyperparameter, option, scale or step count out of range, or a save
	// that would spoil a model or a cache.
	ErrConfig = fault.ErrConfig
	// ErrLength is a slice or shape of the wrong size, or a row outside its table.
	ErrLength = fault.ErrLength
	// ErrName is a parameter name that is taken or cannot be stored, a parameter that was not
	// added, or a tensor that a model lacks.
	ErrName = fault.ErrName
	// ErrOverlap is memory that is written, and is shared with another slice.
	ErrOverlap = fault.ErrOverlap
	// ErrCheckpoint is a file that is truncated, corrupt or not of this model, or
	// that would pass a limit of the format.
	ErrCheckpoint = fault.ErrCheckpoint
)
