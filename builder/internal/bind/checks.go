package bind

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

// simdopFailed stands for a number that overflows or is undefined, and for all that is computed from one.
const simdopFailed = math.MinInt

func simdopInt[T int | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](n T) int {
	if T(int(n)) != n || (int(n) < 0) != (n < 0) {
		return simdopFailed
	}
	return int(n)
}

func simdopAdd(x, y int) int {
	if x == simdopFailed || y == simdopFailed || (x+y < x) != (y < 0) {
		return simdopFailed
	}
	return x + y
}

func simdopSub(x, y int) int {
	return simdopAdd(x, -y) // a failure is its own negative
}

func simdopMul(x, y int) int {
	if x == simdopFailed || y == simdopFailed || y != 0 && x*y/y != x {
		return simdopFailed
	}
	return x * y
}

func simdopDiv(x, y int) int {
	if x == simdopFailed || y == simdopFailed || y == 0 {
		return simdopFailed
	}
	return x / y
}

func simdopRem(x, y int) int {
	if x == simdopFailed || y == simdopFailed || y == 0 {
		return simdopFailed
	}
	return x % y
}

// C leaves a longer shift undefined, even for its widest types.
const simdopMaxShift = 63

func simdopShl(x, y int) int {
	if x == simdopFailed || y < 0 || y > simdopMaxShift || x<<y>>y != x {
		return simdopFailed
	}
	return x << y
}

func simdopShr(x, y int) int {
	if x == simdopFailed || y < 0 || y > simdopMaxShift {
		return simdopFailed
	}
	return x >> y
}

// To C's unsigned types, a negative number is a huge one.

func simdopWrap32(x int) int {
	if x == simdopFailed || x >= 0 {
		return x
	}
	return simdopInt(uint32(x))
}

func simdopMulUnsigned(x, y int) int {
	if x < 0 && y < 0 {
		return simdopFailed
	}
	return simdopMul(x, y)
}

func simdopDivUnsigned(x, y int) int {
	if x == simdopFailed || y == simdopFailed || y == 0 {
		return simdopFailed
	}
	return simdopInt(uint64(x) / uint64(y))
}

func simdopRemUnsigned(x, y int) int {
	if x == simdopFailed || y == simdopFailed || y == 0 {
		return simdopFailed
	}
	return simdopInt(uint64(x) % uint64(y))
}

func simdopShrUnsigned(x, y int) int {
	if x == simdopFailed || y < 0 || y > simdopMaxShift {
		return simdopFailed
	}
	return simdopInt(uint64(x) >> y)
}

func simdopPick(flag bool, x, y int) int {
	if flag {
		return x
	}
	return y
}
