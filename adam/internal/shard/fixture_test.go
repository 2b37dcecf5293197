package shard

import (
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
	"github.com/simdop/simdop/adam/internal/store"
	"github.com/simdop/simdop/adam/internal/team"
	"github.com/simdop/simdop/simd"
)

var (
	errRankLeft    = errors.New("a rank has left")
	errWrongLength = errors.New("a message has another length than its receiver expects")
)

// A channelComm is a [Comm] between goroutines. It is as unhelpful as the contract allows: an exchange
// happens only when it is waited for, and a mailbox holds NaNs until something is put there.
type channelComm struct {
	to, from []chan []byte // by rank
	rank     int
	out, in  [2][][]byte // by set and rank
	exchange func()      // that which has been started, or nil
	err      error
}

// mailboxBytes is so few that a block takes many messages.
const mailboxBytes = 8 << 10

var nans = slices.Repeat([]byte{0xff}, mailboxBytes)

func (c *channelComm) send(rank int, b []byte) {
	if c.err == nil {
		c.to[rank] <- slices.Clone(b)
	}
}

func (c *channelComm) receive(rank int, b []byte) {
	if c.err != nil {
		return
	}
	message, isOpen := <-c.from[rank]
	switch {
	case !isOpen:
		c.err = errRankLeft
	case len(message) != len(b):
		c.err = errWrongLength
	default:
		copy(b, message)
	}
}

func (c *channelComm) AllGather(all, mine []byte) {
	for rank := range c.to {
		c.send(rank, mine)
	}
	for rank := range c.from {
		c.receive(rank, all[rank*len(mine):][:len(mine)])
	}
}

func (c *channelComm) Broadcast(b []byte, root int) {
	if c.rank == root {
		for rank := range c.to {
			c.send(rank, b)
		}
	}
	c.receive(root, b)
}

func (c *channelComm) Mailboxes(set int) (out, in [][]byte) { return c.out[set], c.in[set] }

func (c *channelComm) Start(set int, out, in []int) {
	out, in = slices.Clone(out), slices.Clone(in)
	for _, box := range c.in[set] {
		copy(box, nans)
	}
	c.exchange = func() {
		for rank, box := range c.out[set] {
			c.send(rank, box[:out[rank]])
			copy(box, nans)
		}
		for rank, box := range c.in[set] {
			c.receive(rank, box[:in[rank]])
		}
	}
}

func (c *channelComm) Progress() {}

func (c *channelComm) Wait() {
	if c.exchange != nil {
		c.exchange()
		c.exchange = nil
	}
}

func (c *channelComm) Err() error { return c.err }

// onEachRank runs work on each rank of a new world. Ranks that wait for each other fail the test at once.
func onEachRank(t *testing.T, size int, work func(t *testing.T, w *World)) {
	synctest.Test(t, func(t *testing.T) {
		comms := make([]channelComm, size)
		for rank := range comms {
			c := &comms[rank]
			c.rank = rank
			for other := range comms {
				const messagesUnderWay = 256
				link := make(chan []byte, messagesUnderWay)
				c.to = append(c.to, link)
				comms[other].from = append(comms[other].from, link)
				for set := range 2 {
					c.out[set] = append(c.out[set], slices.Clone(nans))
					c.in[set] = append(c.in[set], slices.Clone(nans))
				}
			}
		}
		var ranks sync.WaitGroup
		for rank := range comms {
			ranks.Go(func() {
				work(t, NewWorld(&comms[rank], rank, size))
				for _, link := range comms[rank].to {
					close(link)
				}
			})
		}
		ranks.Wait()
	})
}

var oneThread = team.Threads{Count: 1}

func join(w *World) Ranks { return w.Join(simd.Auto, oneThread) }

var (
	plainSGD  = rule.Hyper{Rule: rule.SGD, Values: [12]float64{1}} // subtracts the gradient
	plainAdam = rule.Hyper{Rule: rule.Adam, Values: [12]float64{0.1, 0.9, 0.999, 1e-8}}
)

// An optimizer is the least that drives [Ranks]: one group, and no validation.
type optimizer struct {
	t     *testing.T
	ranks Ranks
	hyper rule.Hyper
	store *store.Store
}

func newOptimizer(t *testing.T, ranks Ranks, hyper rule.Hyper) *optimizer {
	return &optimizer{t, ranks, hyper, store.New(simd.Auto, true)}
}

// check lets a rank go on after an error, since the others wait for it.
func (o *optimizer) check(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Error(err)
	}
}

func (o *optimizer) add(p store.Param) *store.Slot {
	summed, err := o.ranks.Admit(&p)
	o.check(err)
	layout := kernel.Layout{Value: p.ValueFormat, Grad: p.GradFormat, Master: p.ValueFormat.Size() == 2}
	layout.Moments = layout.Compute()
	if summed {
		layout.Grad = layout.Compute()
	}
	p.Name = strconv.Itoa(o.store.Added())
	s := new(store.Slot)
	o.check(o.store.Add(s, &p, kernel.Plan{Rule: o.hyper.Rule, Layout: layout}, &o.hyper))
	o.check(o.store.Bind(s, false))
	o.store.Keep([]*store.Slot{s})
	return s
}

func paramOf[T any](value, grad *[]T) store.Param {
	return store.Param{Value: store.SliceAt(value), Grad: store.SliceAt(grad), ValueFormat: format.Of[T](), GradFormat: format.Of[T]()}
}

func (o *optimizer) sum(purpose Purpose) []*store.Slot {
	for _, s := range o.store.Slots() {
		o.check(o.store.Bind(s, true))
	}
	slots, err := o.ranks.Sum(o.store.Slots(), purpose)
	o.check(err)
	return slots
}

func (o *optimizer) norm(scale float64) float64 {
	norm, err := o.ranks.Norm(scale)
	o.check(err)
	return norm
}

func (o *optimizer) update(slots []*store.Slot) error {
	for _, s := range slots {
		s.CountStep()
		s.Coefs = new(kernel.Coefs)
		s.Coefs.Set(s.Kernel.Plan, &o.hyper, s.Steps, kernel.Scale{Factor: 1}, o.ranks.Flags())
	}
	o.store.Prepare(slots)
	return o.ranks.Update()
}

func (o *optimizer) step(purpose Purpose) { o.check(o.update(o.sum(purpose))) }

func numbersOf[T any](x []T) store.Numbers {
	return store.Numbers{Data: store.Address(x), Format: format.Of[T]()}
}

func filled[T any](n int, x T) []T { return slices.Repeat([]T{x}, n) }
