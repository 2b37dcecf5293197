package adam

import "io"

// SaveFile writes every parameter's value and state to one safetensors file.
// It writes beside path, syncs and renames, so that whatever happens, path holds
// a whole checkpoint or what it held before. It follows symbolic links, and a file
// that it replaces keeps its mode and, where the system allows, its owner. It refuses a
// file that a cache shares, such as the blob behind a file of a Hugging Face snapshot.
//
// meta carries what else the caller needs to resume: its step, loss scale, place
// in the data. It must be UTF-8, and no key may start with "simdop.".
// Hyperparameters are not saved.
func (o *Optimizer) SaveFile(path string, meta map[string]string) error {
	return o.engine().SaveFile(path, meta)
}

// Save writes to w the bytes that [Optimizer.SaveFile] would write to a file.
func (o *Optimizer) Save(w io.Writer, meta map[string]string) error {
	return o.engine().Save(w, meta)
}

// LoadOptions are the settings of [Optimizer.Load].
type LoadOptions struct {
	_ struct{}
	// Convert accepts values and moments of another precision. It rounds them to nearest
	// even, and drops or makes master copies. The rules must still match.
	Convert bool
}

// LoadFile restores every parameter's value and state, and the seed, from a file
// that [Optimizer.SaveFile] wrote or that PyTorch wrote under the same names.
// Add the parameters first. It returns the meta that was saved. A parameter
// with no Shape is from then on saved with the file's.
//
// The whole file is verified before anything changes, and is then read into
// place. Only an I/O failure in that second pass, or a file that is rewritten
// during the load, can leave changes. Each is an error, and then steps and saves
// fail until a load succeeds.
func (o *Optimizer) LoadFile(path string) (meta map[string]string, err error) {
	return o.engine().LoadFile(path)
}

// Load is [Optimizer.LoadFile] for a checkpoint of the given size that r holds.
func (o *Optimizer) Load(r io.ReaderAt, size int64, opts LoadOptions) (meta map[string]string, err error) {
	return o.engine().Load(r, size, opts.Convert)
}
