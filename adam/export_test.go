package adam

// Load lets tests load from a reader that fails.
var Load = (*Optimizer).load
