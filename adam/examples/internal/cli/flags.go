package cli

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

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

// CheckOverwrite refuses a --checkpoint that exists, unless it is the file being resumed.
func CheckOverwrite(checkpoint, resume string) error {
	if saved, err := os.Stat(checkpoint); err == nil {
		if resumed, err := os.Stat(resume); err != nil || !os.SameFile(saved, resumed) {
			return fmt.Errorf("%s exists; continue it with --resume, or remove it", checkpoint)
		}
	}
	return nil
}
