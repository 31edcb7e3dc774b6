package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// This file has the settings that affect the whole process. A library call must
// not make them, and the user's environment overrides them.

// limitMemory makes the garbage collector work to the budget. Left alone, it
// lets the heap grow to twice what is in use.
func limitMemory(budget int64) {
	// The overhead is well below the 64 MiB that is promised on top of the budget. The
	// rest is for the binary's own pages, and for overshooting this soft limit when the
	// collector gets too little CPU.
	const overhead = 24 << 20
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(budget + budget/5 + overhead)
	}
}

// addThreadsForRequests raises GOMAXPROCS so that a request can start while every core
// decodes, which takes a millisecond a chunk and cannot be preempted. It does nothing
// if the user or a CPU quota has set the number.
func addThreadsForRequests() {
	if cores := runtime.NumCPU(); os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) == cores {
		runtime.GOMAXPROCS(cores + 2)
	}
}
