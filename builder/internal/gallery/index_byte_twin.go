package gallery

import "bytes"

func indexByteGo(s []uint8, c uint8) int64 { return int64(bytes.IndexByte(s, c)) }
