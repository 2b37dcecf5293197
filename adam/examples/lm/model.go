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

// A weight is one of the model's matrices.
type weight struct {
	adam.Param[float32]
	offset int // of its part of gradient.weights
	decays bool
}

// A gradient holds the derivatives of a loss that is summed over some windows.
type gradient struct {
	weights   []float32 // of all the weights, end to end
	tokens    []int     // as they were seen, with repeats
	embedding []float32 // a row for each of tokens
}

func (g *gradient) reset(m *model) {
	g.weights = slices.Grow(g.weights[:0], m.size)[:m.size]
	clear(g.weights)
	g.tokens = g.tokens[:0]
	g.embedding = g.embedding[:0]
}

func (g *gradient) add(other *gradient) {
	kernels.Add(other.weights, g.weights)
	g.tokens = append(g.tokens, other.tokens...)
	g.embedding = append(g.embedding, other.embedding...)
}

// of returns w as a matrix whose grad is w's part of g.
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
	size                 int       // elements in weights
}

func newModel(width, layers int, seed uint64) *model {
	r := rand.New(rand.NewPCG(seed, math.MaxUint64))
	uniform := func(n int, bound float64) []float32 {
		x := make([]float32, n)
		for i := range x {
			unit := float64(r.IntN(1<<24)-1<<23) / (1 << 23) // from -1 to 1
			x[i] = float32(unit * bound)
		}
		return x
	}
	m := &model{width: width, embedding: uniform(vocabulary*width, 0.2)}
	add := func(name string, rows int, value []float32, decays bool) *weight {
		w := &weight{offset: m.size, decays: decays}
		w.Param = adam.Param[float32]{Name: name, Shape: []int{rows, len(value) / rows}, Value: value}
		m.weights = append(m.weights, w)
		m.size += len(value)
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
			attentionNorm: norm(prefix + "attention_norm"),
			qkv:           linear(prefix+"qkv", width, 3*width),
			out:           linear(prefix+"out", width, width),
			mlpNorm:       norm(prefix + "mlp_norm"),
			up:            linear(prefix+"up", width, 4*width),
			down:          linear(prefix+"down", 4*width, width),
		})
	}
	m.norm = norm("norm")
	m.head = linear("head", width, vocabulary)
	return m
}

// logits takes a window of tokens. Its column j scores each token that could follow token j.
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
			q, k, v := qkv.head(i), qkv.head(m.width+i), qkv.head(2*m.width+i)
			t.attend(heads.head(i), q, k, v)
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

// sample returns n tokens that continue a window of text, and drops the unprintable ones.
func (m *model) sample(prompt []byte, n int, seed uint64) string {
	const temperature = 0.7
	var t tape
	var unused gradient
	unused.reset(m)
	r := rand.New(rand.NewPCG(seed, math.MaxUint64-1))
	text := slices.Clone(prompt)
	for range n {
		p := m.logits(&t, &unused, text[len(text)-window:]).value
		kernels.Softmax(vocabulary, window, 1/temperature, p)
		text = append(text, drawToken(p, r))
	}
	return strings.Map(func(c rune) rune {
		if c == '\n' || unicode.IsPrint(c) {
			return c
		}
		return -1
	}, string(text[len(prompt):]))
}

// drawToken picks a token by the probabilities in the last column of p.
func drawToken(p []float32, r *rand.Rand) byte {
	left := r.Float32()
	for token := range vocabulary {
		left -= p[token*window+window-1]
		if left < 0 {
			return byte(token)
		}
	}
	return vocabulary - 1
}
