package main

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/simdop/simdop/simd"
)

//go:embed torch_peer.py
var torchScript string

// A torchPeer is a Python process that holds one workload at a time.
type torchPeer struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	answers  *json.Decoder
	version  string
}

// startTorch holds PyTorch to AVX2 if that is the target, and otherwise lets it choose.
func startTorch(python string, target simd.Target) (*torchPeer, error) {
	p := &torchPeer{cmd: exec.Command(python, "-c", torchScript)}
	p.cmd.Stderr = os.Stderr
	if target == simd.AVX2 {
		p.cmd.Env = append(os.Environ(), "ATEN_CPU_CAPABILITY=avx2")
	}
	var err error
	p.requests, err = p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	p.answers = json.NewDecoder(stdout)
	if err := p.answers.Decode(&p.version); err != nil {
		return nil, fmt.Errorf("%s did not start torch: %w", python, cmp.Or(p.cmd.Wait(), err))
	}
	return p, nil
}

func (p *torchPeer) ask(request any) (seconds float64) {
	check(json.NewEncoder(p.requests).Encode(request))
	if err := p.answers.Decode(&seconds); err != nil {
		check(fmt.Errorf("the PyTorch peer stopped: %w", err))
	}
	time.Sleep(rest)
	return seconds
}

// turn sets w up. It returns nil on a nil peer.
func (p *torchPeer) turn(w workload) turn {
	if p == nil {
		return nil
	}
	p.ask(w)
	return func() float64 { return p.ask(turnLength.Seconds()) }
}

func (p *torchPeer) stop() {
	check(p.requests.Close())
	check(p.cmd.Wait())
}
