package adam

import "io"

// Load lets tests load from a reader that fails.
func Load(o *Optimizer, r io.ReaderAt, size int64) (map[string]string, error) {
	if err := o.bind(); err != nil {
		return nil, err
	}
	return o.load(r, size)
}
