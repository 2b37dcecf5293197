package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"unicode"

	"github.com/simdop/simdop/adam"
	"github.com/simdop/simdop/adam/examples/internal/kernels"
)

const (
	vocabulary = 256 // a token is a byte
	window     = 64  // the tokens that the model sees at once
	headWidth  = 32
)

// A weight is a matrix, with the place of its gradient in a [gradient].
type weight struct {
	adam.Param[float32]
	offset int
	decays bool
}

// A gradient is that of some windows' summed loss.
type gradient struct {
	weights   []float32 // of all the weights, end to end
	tokens    []int
	embedding []float32 // a row for each of tokens
}

func (g *gradient) reset(m *model) {
	*g = gradient{slices.Grow(g.weights[:0], m.size)[:m.size], g.tokens[:0], g.embedding[:0]}
	clear(g.weights)
}

func (g *gradient) add(other *gradient) {
	kernels.Add(other.weights, g.weights)
	g.tokens, g.embedding = append(g.tokens, other.tokens...), append(g.embedding, other.embedding...)
}

// of returns w, with its gradient in g.
func (g *gradient) of(w *weight) matrix {
	return matrix{w.Shape[0], w.Shape[1], w.Value, g.weights[w.offset:][:len(w.Value)]}
}

type block struct{ attentionNorm, qkv, out, mlpNorm, up, down *weight }

// A model is a decoder-only transformer with learned positions, RMSNorm and no biases.
type model struct {
	width                int
	embedding            []float32 // a row for each token
	position, norm, head *weight
	blocks               []block
	weights              []*weight // all but the embedding
	size                 int       // of weights
}

func newModel(width, layers int, seed uint64) *model {
	r := rand.New(rand.NewPCG(seed, math.MaxUint64))
	uniform := func(n int, bound float64) []float32 {
		x := make([]float32, n)
		for i := range x {
			x[i] = float32(float64(r.IntN(1<<24)-1<<23) / (1 << 23) * bound)
		}
		return x
	}
	m := &model{width: width, embedding: uniform(vocabulary*width, 0.2)}
	add := func(name string, rows int, value []float32, decays bool) *weight {
		w := &weight{adam.Param[float32]{Name: name, Shape: []int{rows, len(value) / rows}, Value: value}, m.size, decays}
		m.weights, m.size = append(m.weights, w), m.size+len(value)
		return w
	}
	norm := func(name string) *weight { return add(name, width, slices.Repeat([]float32{1}, width), false) }
	linear := func(name string, in, out int) *weight {
		return add(name, out, uniform(in*out, 1/math.Sqrt(float64(in))), true)
	}
	m.position = add("position", width, uniform(width*window, 0.2), false)
	for i := range layers {
		prefix := fmt.Sprintf("blocks.%d.", i)
		m.blocks = append(m.blocks, block{
			norm(prefix + "attention_norm"), linear(prefix+"qkv", width, 3*width), linear(prefix+"out", width, width),
			norm(prefix + "mlp_norm"), linear(prefix+"up", width, 4*width), linear(prefix+"down", 4*width, width),
		})
	}
	m.norm, m.head = norm("norm"), linear("head", width, vocabulary)
	return m
}

// logits has a column for each of a window of tokens, which scores the token after it.
// The tape's backward pass adds to g.
func (m *model) logits(t *tape, g *gradient, tokens []byte) matrix {
	t.reset()
	rows := t.zeros(window * m.width)
	for i, token := range tokens {
		copy(rows[i*m.width:], m.embedding[int(token)*m.width:][:m.width])
	}
	embedded := matrix{m.width, window, t.transposed(rows, window, m.width), t.zeros(len(rows))}
	t.record(func() {
		for _, token := range tokens {
			g.tokens = append(g.tokens, int(token))
		}
		g.embedding = append(g.embedding, t.transposed(embedded.grad, m.width, window)...)
	})
	x := t.add(embedded, g.of(m.position))
	for _, b := range m.blocks {
		qkv := t.product(g.of(b.qkv), t.rmsNorm(x, g.of(b.attentionNorm)))
		heads := t.matrix(m.width, window)
		for i := 0; i < m.width; i += headWidth {
			t.attend(heads.slice(i, headWidth), qkv.slice(i, headWidth), qkv.slice(m.width+i, headWidth), qkv.slice(2*m.width+i, headWidth))
		}
		x = t.add(t.product(g.of(b.out), heads), x)
		hidden := t.gelu(t.product(g.of(b.up), t.rmsNorm(x, g.of(b.mlpNorm))))
		x = t.add(t.product(g.of(b.down), hidden), x)
	}
	return t.product(g.of(m.head), t.rmsNorm(x, g.of(m.norm)))
}

// loss is the summed cross-entropy of the window at the start of text, in nats.
func (m *model) loss(t *tape, g *gradient, text []byte) float64 {
	return t.crossEntropy(m.logits(t, g, text[:window]), text[1:window+1])
}

// sample returns n tokens that go on from a window of text, less those that cannot be printed.
func (m *model) sample(prompt []byte, n int, seed uint64) string {
	const temperature = 0.7
	var t tape
	var unused gradient
	unused.reset(m)
	r, text := rand.New(rand.NewPCG(seed, math.MaxUint64-1)), slices.Clone(prompt)
	for range n {
		p := m.logits(&t, &unused, text[len(text)-window:]).value
		kernels.Softmax(vocabulary, window, 1/temperature, p)
		token := 0
		for left := r.Float32(); token < vocabulary-1; token++ {
			if left -= p[token*window+window-1]; left < 0 {
				break
			}
		}
		text = append(text, byte(token))
	}
	return strings.Map(func(c rune) rune {
		if c == '\n' || unicode.IsPrint(c) {
			return c
		}
		return -1
	}, string(text[len(prompt):]))
}
