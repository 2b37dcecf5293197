package link

// relocate makes each reference lead to where its target now lies.
func (l *layout) relocate() {
	for _, s := range l.sections {
		for _, r := range s.relocations {
			from := site{s, r.offset}
			at := l.offsetOf(from)
			l.machine.relocate(l.bytes[at:], r.kind, at, l.offsetOf(l.targets[from])+r.addend)
		}
	}
}
