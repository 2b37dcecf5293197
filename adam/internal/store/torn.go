package store

// Torn is what a load that failed part of the way through may have left half written in a slot.
type Torn uint8

// The parts that can be torn.
const (
	TornWeights Torn = 1 << iota
	TornState
)

// Tear marks parts of s as half written. Steps and saves return why, until no slot is torn.
func (st *Store) Tear(s *Slot, parts Torn, why error) {
	if s.torn == 0 {
		st.tornSlots++
	}
	s.torn |= parts
	st.tornError = why
}

// Mend notes that parts of s have been written whole.
func (st *Store) Mend(s *Slot, parts Torn) {
	if s.torn != 0 && s.torn&^parts == 0 {
		st.tornSlots--
	}
	s.torn &^= parts
	if st.tornSlots == 0 {
		st.tornError = nil
	}
}

// TornError returns nil unless a slot is torn.
func (st *Store) TornError() error { return st.tornError }

// IsTorn reports whether any of the given parts of s is half written.
func (s *Slot) IsTorn(parts Torn) bool { return s.torn&parts != 0 }
