package gallery

import (
	"encoding/base64"
	"errors"
)

func base64DecodeGo(dst, src []uint8) Decoded {
	written, err := base64.StdEncoding.Decode(dst, src)
	if offset, ok := errors.AsType[base64.CorruptInputError](err); ok {
		return Decoded{Written: written, CorruptAt: int64(offset)}
	}
	return Decoded{Written: written, CorruptAt: -1}
}
