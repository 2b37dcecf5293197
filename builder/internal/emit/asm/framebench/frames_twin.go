package framebench

func noFrameGo(x int32) int32    { return x }
func largeFrameGo(x int32) int32 { return x }
