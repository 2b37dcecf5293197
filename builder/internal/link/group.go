package link

import "slices"

// groupExports returns the groups, with no images yet. An image has one frame, so an export has
// an image of its own if it can. Those that need one set of data or of addresses, in any variant, come last and share one.
func groupExports(programs []*Program, exports []Export) (groups []Group) {
	var sharing []int
	for i := range exports {
		mustShare := func(p *Program) bool { return p.reach(exports[i : i+1]).mustBeShared() }
		if slices.ContainsFunc(programs, mustShare) {
			sharing = append(sharing, i)
		} else {
			groups = append(groups, Group{Exports: []int{i}})
		}
	}
	if sharing != nil {
		groups = append(groups, Group{Exports: sharing})
	}
	return groups
}

func (g Group) among(all []Export) (own []Export) {
	for _, i := range g.Exports {
		own = append(own, all[i])
	}
	return own
}

// mustBeShared reports whether g has data, or gives or uses an address of code, which another export may have left.
func (g *graph) mustBeShared() bool {
	return slices.ContainsFunc(g.sections, (*section).isInBlock) ||
		len(g.addressed) > 0 ||
		slices.ContainsFunc(g.functions(), (*function).usesPointer)
}
