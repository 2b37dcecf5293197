package gallery

import "unicode/utf8"

func validUtf8Go(s string) bool { return utf8.ValidString(s) }
