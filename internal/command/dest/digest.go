package dest

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"sync/atomic"
)

// A Digest sums up facts, in any order and from any goroutine, for [Job.State].
type Digest struct{ sum atomic.Uint64 }

// Add counts one fact.
func (d *Digest) Add(fact string) {
	hash := sha256.Sum256([]byte(fact))
	d.sum.Add(binary.LittleEndian.Uint64(hash[:]))
}

func (d *Digest) String() string { return fmt.Sprintf("%016x", d.sum.Load()) }
