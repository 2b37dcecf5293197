package engine

import (
	"cmp"
	"io"

	"github.com/simdop/simdop/adam/internal/persist"
	"github.com/simdop/simdop/adam/internal/shard"
)

func (o *Optimizer) files() persist.Files { return persist.Files{Store: o.store, Ranks: o.ranks} }

// beforeSave checks that there is something sound to save.
func (o *Optimizer) beforeSave(method string) error {
	err := cmp.Or(o.store.TornError(), o.bindAll(false))
	return o.agree(o.ranks.Describe(method), err)
}

// beforeLoad finds where the values are now.
func (o *Optimizer) beforeLoad(call shard.Call) error { return o.agree(call, o.bindAll(false)) }

// SaveFile replaces the file at path with a checkpoint.
func (o *Optimizer) SaveFile(path string, meta map[string]string) error {
	if err := o.beforeSave("SaveFile"); err != nil {
		return err
	}
	return o.files().SaveFile(path, meta, o.opts.Seed)
}

// Save writes a checkpoint to w.
func (o *Optimizer) Save(w io.Writer, meta map[string]string) error {
	if err := o.beforeSave("Save"); err != nil {
		return err
	}
	return o.files().Save(w, meta, o.opts.Seed)
}

// SaveWeights is [persist.Files.SaveWeights].
func (o *Optimizer) SaveWeights(path string, rename func(string) string, base string) error {
	if err := o.beforeSave("SaveWeights"); err != nil {
		return err
	}
	return o.files().SaveWeights(path, rename, base)
}

// LoadFile restores a checkpoint, and returns its meta.
func (o *Optimizer) LoadFile(path string) (map[string]string, error) {
	if err := o.beforeLoad(o.ranks.Describe("LoadFile")); err != nil {
		return nil, err
	}
	return o.files().LoadFile(path, &o.opts.Seed)
}

// Load is [persist.Files.Load].
func (o *Optimizer) Load(r io.ReaderAt, size int64, convert bool) (map[string]string, error) {
	call := o.ranks.Describe("Load")
	call.Flag("Convert", convert)
	if err := o.beforeLoad(call); err != nil {
		return nil, err
	}
	return o.files().Load(r, size, convert, &o.opts.Seed)
}

// LoadWeights is [persist.Files.LoadWeights].
func (o *Optimizer) LoadWeights(path string, rename func(string) string, allowMissing bool) (persist.Report, error) {
	call := o.ranks.Describe("LoadWeights")
	call.Flag("AllowMissing", allowMissing)
	if err := o.beforeLoad(call); err != nil {
		return persist.Report{}, err
	}
	return o.files().LoadWeights(path, rename, allowMissing)
}
