// Package gallery is ops to read and to copy. Each is one portable source in the folder c, with
// a Go twin, a test and a benchmark here. docs/gallery.md describes them.
//
// The assembly holds code that is compiled from Highway, whose licence is in NOTICE. Only
// generating the package needs Highway.
package gallery

//go:generate go run ../../cmd/simdop gen --asm --targets all,avx512icl,neondot -o . --package gallery c/dot16.c c/dotblocks.c c/dotint8.c c/hamming.c c/search.c c/softmax.c c/base64_encode.cc c/base64_decode.cc c/utf8.cc c/filter.cc c/csv.cc c/sort.cc -- -Wall -Wextra -Werror
