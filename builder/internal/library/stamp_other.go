//go:build !unix

package library

import "os"

func stamp(path string) any {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	return [...]int64{info.Size(), info.ModTime().UnixNano()}
}
