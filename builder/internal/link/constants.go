package link

// Each image has its own copy of the constants that it reads. But a constant must have one address, since one
// export may keep that for another to compare. So one image is its home, and the others load its address there.

// findHomes returns that of each constant. layouts are one program's, in the order of the groups.
// The last is the home of all that it has, since its block may hold their addresses.
func findHomes(layouts []*layout) map[*section]*layout {
	homes := map[*section]*layout{}
	for _, l := range layouts {
		for _, s := range l.sections {
			if len(s.functions) == 0 {
				homes[s] = l
			}
		}
	}
	return homes
}

// loadFromHome makes an instruction that takes the address of a constant load it instead, if its home is another image.
func (l *layout) loadFromHome(from site, r relocation, ref reference) (isDone bool) {
	home := l.homes[ref.target.section]
	if home == nil || home == l || ref.in == nil {
		return false
	}
	at := l.offsetOf(site{from.section, ref.in.Offset})
	register, takesAddress := l.machine.addressRegister(l.bytes[at:at+ref.in.Size], r.kind)
	if !takesAddress {
		return false
	}
	load := &AddressLoad{Register: register, IsConstant: true, Group: home.group, Offset: home.offsetOf(ref.target)}
	if ref.in.Size == l.machine.loadSize() {
		l.loads[at] = load
	} else {
		l.divert(at, ref.in.Size, veneer{load: load})
	}
	return true
}
