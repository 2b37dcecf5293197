package adam

import (
	"github.com/simdop/simdop/adam/internal/engine"
	"github.com/simdop/simdop/adam/internal/rule"
)

// A Rule is a pointer to the hyperparameters of an update rule, such as a *[Config]
// for Adam or a *[Lion].
type Rule interface {
	// settings points to our own struct, also where a user's type embeds it.
	settings() engine.Settings
}

// settingsOf takes a struct with a field for each of r's hyperparameters.
func settingsOf[T any](r *rule.Rule, hyperparameters *T) engine.Settings {
	if hyperparameters == nil {
		return engine.Settings{}
	}
	return engine.Settings{Rule: r, Pointer: hyperparameters}
}
