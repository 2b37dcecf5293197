package link

import (
	"strings"
	"testing"
)

func TestWeakSymbolYields(t *testing.T) {
	caller := assemble(t, x86, source{"f", 8, "jmp helper"})
	weak := assemble(t, x86, source{"helper", 8, "mov $1, %eax; ret; .weak helper"})
	strong := assemble(t, x86, source{"helper", 8, "mov $2, %eax; ret"})
	for _, c := range []struct {
		name    string
		objects []*Object
		want    string
	}{
		{"weak first", []*Object{caller, weak, strong}, "mov eax, 0x2"},
		{"strong first", []*Object{caller, strong, weak}, "mov eax, 0x2"},
		{"weak twice", []*Object{caller, weak, weak}, "mov eax, 0x1"},
	} {
		if got := text(linkObjects(t, c.objects, Export{Name: "f"}), 0); !strings.Contains(got, c.want) {
			t.Errorf("%s gives %s, want %s", c.name, got, c.want)
		}
	}
	if _, err := Load([]*Object{strong, strong}, Detected); err == nil || !strings.Contains(err.Error(), "helper is defined in two sources") {
		t.Errorf("two strong symbols give %v", err)
	}
}

func TestStaticSymbolStaysInItsObject(t *testing.T) {
	const static = "jmp helper; .section .text.helper,\"ax\"; .type helper,%function; helper: mov $1, %eax; ret; .size helper,.-helper"
	objects := []*Object{assemble(t, x86, source{"helper", 8, "mov $2, %eax; ret"}), assemble(t, x86, source{"f", 8, static})}
	if got := text(linkObjects(t, objects, Export{Name: "f"}), 0); !strings.Contains(got, "mov eax, 0x1") {
		t.Errorf("got %s", got)
	}
}

func TestWhatIsNoObject(t *testing.T) {
	if _, err := Read([]byte("MZ"), nil); err == nil || !strings.Contains(err.Error(), "no ELF object") {
		t.Errorf("got %v", err)
	}
}
