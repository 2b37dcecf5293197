module github.com/simdop/simdop/builder/bench

go 1.26.0

require (
	github.com/simdop/simdop v0.0.0
	github.com/segmentio/asm v1.2.1
	github.com/viterin/vek v0.4.3
	github.com/weaviate/weaviate v1.35.2
)

require (
	github.com/chewxy/math32 v1.10.1 // indirect
	github.com/klauspost/cpuid/v2 v2.4.2 // indirect
	github.com/viterin/partial v1.1.0 // indirect
	golang.org/x/exp v0.0.0-20251113190631-e25ba8c21ef6 // indirect
	golang.org/x/sys v0.50.0 // indirect
)

replace github.com/simdop/simdop => ../..
