package adam

// Load lets tests load from a reader that fails.
var Load = (*Optimizer).load

// HeaderSum lets tests make a header that is wrong but has the right checksum.
var HeaderSum = headerSum
