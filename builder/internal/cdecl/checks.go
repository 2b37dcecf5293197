package cdecl

import (
	"math"
	"strconv"
)

func simdopCheckSize(function, name string, n int) {
	if n < 0 {
		panic(function + ": " + name + " is " + strconv.Itoa(n) + ", and cannot be negative")
	}
}

func simdopCheckLen(function, name string, length int, bound string, want int) {
	if length != want {
		panic(simdopLenMessage(function, name, length, bound, want))
	}
}

func simdopCheckMinLen(function, name string, length int, bound string, least int) {
	if uint(length) < uint(least) { // a negative bound turns into a huge one
		panic(simdopLenMessage(function, name, length, bound, least))
	}
}

func simdopLenMessage(function, name string, length int, bound string, want int) string {
	value := strconv.Itoa(want)
	if want < 0 {
		value = "negative, too large or undefined"
	}
	return function + ": " + name + " has " + strconv.Itoa(length) + " elements, and its bound " + bound + " is " + value
}

// In the arithmetic of bounds, a negative number stands for any failure.

func simdopInt[T int | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](n T) int {
	if uint64(n) > math.MaxInt {
		return -1
	}
	return int(n)
}

func simdopAdd(x, y int) int {
	if x < 0 || y < 0 {
		return -1
	}
	return x + y
}

func simdopSub(x, y int) int {
	if x < 0 || y < 0 {
		return -1
	}
	return x - y
}

func simdopMul(x, y int) int {
	if x < 0 || y < 0 || y > 0 && x > math.MaxInt/y {
		return -1
	}
	return x * y
}

func simdopDiv(x, y int) int {
	if x < 0 || y <= 0 {
		return -1
	}
	return x / y
}

func simdopRem(x, y int) int {
	if x < 0 || y <= 0 {
		return -1
	}
	return x % y
}

// C leaves a longer shift undefined, even for its widest types.
const simdopMaxShift = 63

func simdopShl(x, y int) int {
	if x < 0 || y < 0 || y > simdopMaxShift || x > math.MaxInt>>y {
		return -1
	}
	return x << y
}

func simdopShr(x, y int) int {
	if x < 0 || y < 0 || y > simdopMaxShift {
		return -1
	}
	return x >> y
}

func simdopPick(flag bool, x, y int) int {
	if flag {
		return x
	}
	return y
}
