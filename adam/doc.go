// Package adam is the Adam optimizer and its variants AdamW and AMSGrad, and Lion, Adagrad
// and SGD, with their published formulas, in Go assembly for AVX-512, AVX2, NEON and SSE2.
//
// [Step] updates one slice. An [Optimizer] updates a whole model, and adds
// parameter groups, gradient clipping, 16-bit types, embedding tables, pretrained
// weights and checkpoints. Package mpi splits its state over processes, and package
// weights reads a model's tensors with no optimizer.
//
// Equal inputs give the same bits on every target, thread count and
// architecture, NaN payloads aside. A call that returns an error has changed
// nothing, unless a file fails or changes while it is loaded. Steps allocate
// nothing once the state exists, and no goroutine is left running between them.
package adam
