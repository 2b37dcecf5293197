package link

import (
	"encoding/binary"
	"slices"
)

// A place is an offset of the image, or of the block.
type place struct {
	offset    int
	isInBlock bool
}

// relocate makes each reference lead to where its target now lies.
func (l *layout) relocate() {
	for _, s := range l.sections {
		for _, r := range s.relocations {
			from := site{s, r.offset}
			ref, isFollowed := l.references[from]
			switch {
			case !isFollowed: // it is a null address
			case s.isInBlock():
				l.relocateInBlock(from, r, l.placeOf(from, ref))
			case l.loadFromHome(from, r, ref):
			default:
				l.relocateInImage(from, r, ref, l.placeOf(from, ref))
			}
		}
	}
}

// placeOf returns where a reference is to lead. A checked call leads to a stub, and so does a pointer that may be called.
func (l *layout) placeOf(from site, ref reference) place {
	isPointer := !ref.isBranch() && slices.Contains(l.pointerCallees, ref.target)
	isChecked := ref.isBranch() && l.checked[site{from.section, ref.in.Offset}]
	if isPointer || isChecked {
		return place{offset: l.stubOf(ref.target)}
	}
	return place{l.offsetOf(ref.target), ref.target.isInBlock()}
}

func (l *layout) relocateInBlock(from site, r relocation, to place) {
	at := l.offsetOf(from)
	switch {
	case l.machine.formOf(r.kind) != absolute:
		l.refuseSection(from.section, l.neededAt[from.section], "holds a distance to other data; make that an address or an index")
	case to.isInBlock:
		l.block.ToBlock = append(l.block.ToBlock, at)
	default:
		l.block.ToImage = append(l.block.ToImage, at)
	}
	if l.problems == nil {
		binary.LittleEndian.PutUint64(l.block.Values[at:], uint64(to.offset))
	}
}

func (l *layout) relocateInImage(from site, r relocation, ref reference, to place) {
	at := l.offsetOf(from)
	if l.machine.relocate(l.bytes[at:], r.kind, at+l.machine.bias(ref.in, r), to) {
		return
	}
	if ref.in != nil && !ref.isBranch() {
		start := l.offsetOf(site{from.section, ref.in.Offset})
		far := farReference{ref.in, l.bytes[start : start+ref.in.Size], r.kind, at - start, to}
		if v, ok := l.machine.farVeneer(len(l.bytes), far); ok {
			l.divert(start, ref.in.Size, v)
			return
		}
	}
	l.refuseCode(from, "cannot reach %s from assembly in this way; take its address in C", ref.target.declaration().name)
}
