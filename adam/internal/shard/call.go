package shard

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/simdop/simdop/adam/internal/fault"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
)

// A call is a [Call] as text, with one fact to a line. That of a step allocates nothing.
type call struct {
	world   *World
	text    []byte
	subject string

	mine verdict
	all  []byte // every rank's verdict
}

// A verdict is the hash of a rank's text, and then a byte that is 1 if the rank has failed.
type verdict [sha256.Size + 1]byte

// Describe starts the description of a call, for the ranks to compare.
func (w *World) Describe(method string) Call {
	c := &w.call
	c.world = w
	c.subject = ""
	c.text = append(c.text[:0], "a call of "...)
	c.text = append(c.text, method...)
	return c
}

func (c *call) About(name string) { c.subject = name }

// startFact returns the text with a new line that lacks only its value.
func (c *call) startFact(key string) []byte {
	text := append(c.text, '\n')
	if c.subject != "" {
		text = strconv.AppendQuote(text, c.subject)
		text = append(text, " with "...)
	}
	text = append(text, key...)
	return append(text, ' ')
}

func (c *call) Number(key string, x float64) {
	c.text = strconv.AppendFloat(c.startFact(key), x, 'g', -1, 64)
}

func (c *call) Flag(key string, x bool) { c.text = strconv.AppendBool(c.startFact(key), x) }
func (c *call) Text(key, x string)      { c.text = strconv.AppendQuote(c.startFact(key), x) }

func (c *call) Checksum(key string, content []byte) {
	c.Number("the checksum of "+key, float64(crc32.ChecksumIEEE(content)))
}

func (c *call) Hyperparameters(h *rule.Hyper) {
	c.Text("the rule", h.Rule.Name)
	for i, declared := range h.Rule.Hyperparameters {
		if declared.IsFlag {
			c.Flag(declared.Name, h.Values[i] != 0)
		} else {
			c.Number(declared.Name, h.Values[i])
		}
	}
}

func (c *call) Declaration(s *store.Slot) {
	c.About("")
	c.Text("the parameter", s.Name)
	c.About(s.Name)
	c.Flag("no rule", s.IsBuffer())
	c.Text("the types", fmt.Sprintf("%v, %v", s.Kernel.Value, s.GradFormat))
	c.Text("the shape", fmt.Sprint(s.FileShape()))
	c.Flag("a Shape", s.Shape != nil)
}

func (c *call) Agree(err error) error {
	const failed = sha256.Size
	w := c.world
	hash := sha256.Sum256(c.text)
	c.mine = verdict{}
	copy(c.mine[:], hash[:])
	if err != nil {
		c.mine[failed] = 1
	}
	c.all = resized(c.all, w.size*len(c.mine))
	w.comm.AllGather(c.all, c.mine[:])
	if w.Err() != nil {
		return w.Err()
	}
	verdictOf := func(rank int) []byte { return c.all[rank*len(c.mine):][:len(c.mine)] }
	for rank := range w.size {
		if verdictOf(rank)[failed] != 0 {
			return w.shareError(err, rank)
		}
	}
	for rank := range w.size {
		if !bytes.Equal(verdictOf(rank), verdictOf(0)) {
			return c.difference(rank)
		}
	}
	return nil
}

// difference names the first fact in which a rank differs from rank 0.
func (c *call) difference(rank int) error {
	factsOf := func(rank int) []string {
		text := c.world.shareText(string(c.text), rank)
		return append(strings.Split(text, "\n"), "nothing more")
	}
	first, other := factsOf(0), factsOf(rank)
	if err := c.world.Err(); err != nil {
		return err
	}
	i := 0
	for first[i] == other[i] {
		i++
	}
	return fault.Errorf(fault.ErrConfig, "the ranks differ: rank 0 has %s, and rank %d has %s", first[i], rank, other[i])
}
