package builder_test

import (
	"context"
	"fmt"
	"log"
	"runtime"
	"unsafe"

	"github.com/simdop/simdop/builder"
	"github.com/simdop/simdop/builder/jit"
)

// A function that is not marked SIMDOP_NOESCAPE may keep an argument's address. The caller keeps the memory alive.
func Example_keepingAnAddress() {
	module, err := jit.Load(context.Background(), nil, builder.Op{Sources: []string{"testdata/stream.c"}})
	if err != nil {
		log.Fatal(err)
	}
	remember, err := jit.Bind[func([]uint8, []uint64)](module, "remember")
	if err != nil {
		log.Fatal(err)
	}
	recall, err := jit.Bind[func([]uint64) uint8](module, "recall")
	if err != nil {
		log.Fatal(err)
	}
	window, state := []byte("abcdefgh"), make([]uint64, 1)

	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(unsafe.SliceData(window)) // or unsafe.StringData, for a string
	remember(window, state)
	fmt.Println(recall(state)) // reads window
}
