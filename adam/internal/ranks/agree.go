package ranks

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/simdop/simdop/adam/internal/brief"
)

// A Call is all about a call that must be the same on every rank, one fact to a line.
// Describing one allocates nothing.
type Call struct {
	text []byte
	// Subject is the name of the parameter that the next facts concern, if any.
	Subject string
}

// Describe starts the description that [Group.Agree] compares.
func (g *Group) Describe(method string) *Call {
	g.call = Call{text: append(append(g.call.text[:0], "a call of "...), method...)}
	return &g.call
}

func (c *Call) fact(key string) []byte {
	text := append(c.text, '\n')
	if c.Subject != "" {
		text = append(strconv.AppendQuote(text, c.Subject), " with "...)
	}
	return append(append(text, key...), ' ')
}

// Number adds a fact.
func (c *Call) Number(key string, x float64) {
	c.text = strconv.AppendFloat(c.fact(key), x, 'g', -1, 64)
}

// Flag adds a fact.
func (c *Call) Flag(key string, x bool) { c.text = strconv.AppendBool(c.fact(key), x) }

// Text adds a fact.
func (c *Call) Text(key, x string) { c.text = strconv.AppendQuote(c.fact(key), x) }

// ErrDiffer is the kind of error of ranks that disagree. Package adam makes it its ErrConfig.
var ErrDiffer = errors.New("the ranks differ")

// A verdict is a hash of a rank's call, and a byte that says whether it has failed.
const verdictSize = sha256.Size + 1

// Agree returns the same error on every rank: the lowest rank's err that is not nil, or
// else the first difference between the calls that they have described.
func (g *Group) Agree(err error) error {
	hash := sha256.Sum256(g.call.text)
	if g.verdict[copy(g.verdict[:], hash[:])] = 0; err != nil {
		g.verdict[sha256.Size] = 1
	}
	g.all = slices.Grow(g.all[:0], g.Size*verdictSize)[:g.Size*verdictSize]
	if g.AllGather(g.all, g.verdict[:]); g.Err() != nil {
		return g.Err()
	}
	for rank := range g.Size {
		if g.all[rank*verdictSize+sha256.Size] != 0 {
			return g.ShareError(err, rank)
		}
	}
	for rank := range g.Size {
		if !bytes.Equal(g.all[rank*verdictSize:][:verdictSize], g.all[:verdictSize]) {
			return g.difference(rank)
		}
	}
	return nil
}

func (g *Group) difference(rank int) error {
	facts := func(rank int) []string {
		return append(strings.Split(g.ShareText(string(g.call.text), rank), "\n"), "nothing more")
	}
	first, other, i := facts(0), facts(rank), 0
	if g.Err() != nil {
		return g.Err()
	}
	for first[i] == other[i] {
		i++
	}
	message := fmt.Sprintf("adam: the ranks differ: rank 0 has %s, and rank %d has %s", brief.Sprintf("%s", first[i]), rank, brief.Sprintf("%s", other[i]))
	return &sharedError{message, []error{ErrDiffer}}
}
