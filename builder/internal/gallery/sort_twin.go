package gallery

import "slices"

func sortGo(x []int32) { slices.Sort(x) }
