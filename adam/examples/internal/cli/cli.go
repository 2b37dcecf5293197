// Package cli is what the examples' command lines share: flags, the names of checkpoints, and progress.
package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/simdop/simdop/adam"
)

// Moments is the values of --moments.
var Moments = map[string]adam.Precision{
	"float32":  adam.Full,
	"bfloat16": adam.BFloat16,
	"packed":   adam.Packed,
}

// Vars lets a flag's tag say enum:"${moments}".
var Vars = kong.Vars{"moments": strings.Join(slices.Sorted(maps.Keys(Moments)), ",")}

// Main parses the flags into command, and calls run with a context that Ctrl-C cancels.
func Main(command any, name, description string, run func(context.Context) error) {
	line := kong.Parse(command, Vars, kong.Name(name), kong.Description(description+" Ctrl-C saves and exits."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	line.FatalIfErrorf(run(ctx))
}

// NewCheckpointName is for a run that must save, though no flag names a file.
func NewCheckpointName(prefix string) string {
	return prefix + time.Now().Format("-20060102-150405.000.safetensors")
}

// SaveUnfinished keeps the work of a run that cannot go on. An empty path gets a new name, with prefix.
func SaveUnfinished(out io.Writer, save func(path string) error, path, prefix string, step, last int) error {
	if path == "" {
		path = NewCheckpointName(prefix)
	}
	if err := save(path); err != nil {
		return err
	}
	fmt.Fprintf(out, "\nSaved step %d of %d. To go on, repeat the command with --resume %s\n", step, last, path)
	return nil
}

// CheckOverwrite refuses a --checkpoint that exists, unless it is the file being resumed.
func CheckOverwrite(checkpoint, resume string) error {
	saved, err := os.Stat(checkpoint)
	if err != nil {
		return nil
	}
	if resumed, err := os.Stat(resume); err == nil && os.SameFile(saved, resumed) {
		return nil
	}
	return fmt.Errorf("%s exists; continue it with --resume, or remove it", checkpoint)
}
