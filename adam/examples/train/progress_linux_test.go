package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// newTerminal returns the two ends of a new pseudo-terminal.
func newTerminal(t *testing.T) (screen, program *os.File) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip(err)
	}
	must(0, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number := must(unix.IoctlGetUint32(int(screen.Fd()), unix.TIOCGPTN))
	return screen, must(os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0))
}

// outputOfMain runs the command with both its streams on program, and reads the other end.
func outputOfMain(reader, program *os.File) []byte {
	defer reader.Close()
	defer func(args []string, out, err *os.File) { os.Args, os.Stdout, os.Stderr = args, out, err }(os.Args, os.Stdout, os.Stderr)
	os.Args, os.Stdout, os.Stderr = []string{"train", "--epochs=2"}, program, program
	output := make(chan []byte)
	go func() {
		out, _ := io.ReadAll(reader) // a terminal ends with an error
		output <- out
	}()
	main()
	must(0, program.Close())
	return <-output
}

func TestProgressBarIsDrawnOnlyOnATerminal(t *testing.T) {
	skipIfShort(t)
	reader, writer, err := os.Pipe()
	must(0, err)
	if out := outputOfMain(reader, writer); bytes.ContainsAny(out, "\r\x1b") || !bytes.Contains(out, []byte("\nepoch   2  loss")) {
		t.Errorf("a pipe got %q, want plain lines", out)
	}
	if out := outputOfMain(newTerminal(t)); !bytes.Contains(out, []byte("] 50%\r")) {
		t.Errorf("a terminal got %q, want a progress bar", out)
	}
}
