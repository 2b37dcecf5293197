package gallery

import "encoding/base64"

func base64EncodeGo(dst, src []uint8) int {
	base64.StdEncoding.Encode(dst, src)
	return base64.StdEncoding.EncodedLen(len(src))
}
