package simd

import "github.com/klauspost/cpuid/v2"

// CPU describes a processor, for reports and for sizing work. None of it
// decides which target runs. What the platform does not tell is zero.
type CPU struct {
	Vendor, Model  string
	Cores, Threads int
	L1, L2, L3     int    // data cache sizes in bytes
	Cap            Target // set by SIMDOP_MAX_TARGET; Auto if there is none
}

// Host describes the processor that this process runs on.
func Host() CPU {
	c := &cpuid.CPU
	return CPU{
		Vendor:  c.VendorString,
		Model:   c.BrandName,
		Cores:   c.PhysicalCores,
		Threads: c.LogicalCores,
		L1:      max(c.Cache.L1D, 0),
		L2:      max(c.Cache.L2, 0),
		L3:      max(c.Cache.L3, 0),
		Cap:     host().limit,
	}
}
