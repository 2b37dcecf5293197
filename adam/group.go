package adam

import (
	"github.com/simdop/simdop/adam/internal/format"
	"github.com/simdop/simdop/adam/internal/kernel"
	"github.com/simdop/simdop/adam/internal/rule"
)

// A Rule is a pointer to the hyperparameters of an update rule, such as a *[Config]
// for Adam or a *[Lion].
type Rule interface {
	// settings returns the zero settings for a nil pointer.
	settings() settings
}

type settings struct {
	source Rule // our own struct, also where a user's type embeds it
	rule   *rule.Rule
	hyper  *rule.Hyper
	read   func(*rule.Hyper)
}

func settingsOf(r *rule.Rule, source Rule) settings {
	s := settings{source, r, new(rule.Hyper), rule.Reader(r, source)}
	s.read(s.hyper)
	return s
}

func (s *settings) validate(opts *Options) error {
	if s.source == nil {
		return errorf(ErrConfig, "the rule is nil; pass a pointer to a Config or another rule")
	}
	err := s.hyper.Validate()
	if err == nil && opts.packs(s.rule) {
		err = s.hyper.ValidatePacked()
	}
	if err != nil {
		return errorf(ErrConfig, "%v", err)
	}
	return nil
}

// A group is the parameters that were added with one Rule.
type group struct {
	settings            // as the current call has read them
	flags    rule.Flags // those that the settings set
	first    string     // a parameter's name, for errors

	// The coefficients made last in this step, and the step count and arithmetic they are for.
	coefs   *kernel.Coefs
	compute format.Format
	steps   int64
}

func (g *group) refresh() {
	if g.source != nil { // buffers have none
		g.read(g.hyper)
		g.steps = 0
		g.flags = g.hyper.Flags()
	}
}
