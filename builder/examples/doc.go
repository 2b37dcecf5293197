// Package examples is a gallery of ops, to read and to copy. Each folder of internal has one
// portable C file, its Go twin, a test and a benchmark. testdata has the same kernels written
// with intrinsics, which the portable ones are timed against.
package examples
