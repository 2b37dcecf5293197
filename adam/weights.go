package adam

// WeightOptions are the settings of [Optimizer.LoadWeights].
type WeightOptions struct {
	_            struct{}
	Rename       func(name string) string // from the file's name to ours; "" leaves the tensor unused
	AllowMissing bool                     // a parameter that the file lacks keeps its value
}

// A WeightReport tells what [Optimizer.LoadWeights] found no partner for.
type WeightReport struct {
	_               struct{}
	Missing, Unused []string // our names, and the file's; sorted
}

// LoadWeights sets values and buffers from a pretrained model, and leaves moments and
// step counts alone. path is a safetensors file, a model.safetensors.index.json, or a
// directory that has model.safetensors, that index, or only one other model.
//
// Floats of 16, 32 and 64 bits load into one another, and integers and bools need their
// own type. 8-bit floats are refused, since their scales are other tensors. A Shape that
// is given must match; without one, later saves have the file's. Package weights reads a
// tensor that must be scaled, transposed or resized first.
//
// A tensor that no parameter wants is only reported. The report is whole even when a
// missing tensor is the error. As with [Optimizer.LoadFile], an error changes nothing,
// unless a file fails or changes after it was verified.
func (o *Optimizer) LoadWeights(path string, opts WeightOptions) (WeightReport, error) {
	report, err := o.engine().LoadWeights(path, opts.Rename, opts.AllowMissing)
	return WeightReport{Missing: report.Missing, Unused: report.Unused}, err
}

// SaveOptions are the settings of [Optimizer.SaveWeights].
type SaveOptions struct {
	_      struct{}
	Rename func(name string) string // from our name to the file's; "" leaves the tensor out

	// Base is a model, at any path that [Optimizer.LoadWeights] takes, or empty. Each of its
	// tensors that the optimizer does not write is copied into the new file, byte for byte,
	// and its shapes serve where a Shape is nil. It may be the file that is being replaced.
	// It is an error if a copy would undo what was trained, as the scale of a quantized weight
	// would, or if a parameter has as many elements as its tensor there, in another shape.
	Base string
}

// SaveWeights writes the values and buffers, with no state, as one safetensors file that
// PyTorch and transformers load. It replaces a file as [Optimizer.SaveFile] does.
func (o *Optimizer) SaveWeights(path string, opts SaveOptions) error {
	return o.engine().SaveWeights(path, opts.Rename, opts.Base)
}
