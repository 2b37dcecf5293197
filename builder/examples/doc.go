// Package examples times the gallery's C kernels against the same kernels written with
// intrinsics, which are in testdata. The gallery itself, ops to read and to copy, is in
// builder/internal/gallery, where the benchmarks of builder/bench can import it.
package examples
