package dest

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/store/storetest"
)

// runIn returns a run whose DEST is bucket, which stands for a prefix on a server.
func runIn(bucket store.Dir, replace bool) *Dest {
	target := Target{Location: "s3://bucket/out"}
	p := &prefix{Forward: vfs.Forward{Dir: bucket}, target: target}
	return &Dest{Dir: p, storage: p, Location: target.Location, target: target, marker: newMarker(Options{}), replace: replace}
}

func putChunk(t *testing.T, d *Dest) error {
	return store.PutBytes(t.Context(), d.Dir, "c/0", store.Condition{}, []byte("chunk"))
}

func TestARunInABucketKeepsRivalsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := memory.New(nil)
		first, rival := runIn(bucket, false), runIn(bucket, true)
		testenv.Check(t, first.Begin(t.Context()))
		time.Sleep(10 * leaseExpiry)
		testenv.WantFailure(t, rival.Begin(t.Context()), "another zarrfs is writing")
		testenv.WantFailure(t, putChunk(t, rival))
		testenv.Check(t, putChunk(t, first))
		testenv.Check(t, first.Finish(t.Context(), nil))
		if left := storetest.Contents(t, bucket); len(left) != 1 {
			t.Errorf("DEST holds %q", left)
		}
	})
}

func TestABucketLeaseOfAnotherMachineLastsWhileItIsRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := memory.New(nil)
		foreign := &bucketLease{dir: bucket, key: Target{}.runFile(stagingName + "/" + foreignLease), stopped: make(chan struct{})}
		foreign.held, foreign.end = context.WithCancelCause(t.Context())
		testenv.Check(t, foreign.write(t.Context()))
		go foreign.keepRenewing()
		d := runIn(bucket, true)
		testenv.WantFailure(t, d.Begin(t.Context()), "another zarrfs is writing")
		foreign.end(nil)
		died := time.Now()
		testenv.Check(t, d.Begin(t.Context()))
		if waited := time.Since(died); waited < leaseValidity {
			t.Errorf("taken over after %v, while the other could still write", waited)
		}
		d.Close()
	})
}

func TestAStalledRunStoresNothingInABucketThatWasTakenOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := memory.New(nil)
		d := runIn(bucket, false)
		testenv.Check(t, d.Begin(t.Context()))
		defer d.Close()
		lease := d.storage.(*prefix).lease
		stall := func() { lease.renewed.Add(-int64(leaseExpiry)) }
		stall()
		testenv.Check(t, putChunk(t, d)) // nobody came meanwhile
		stall()
		testenv.Check(t, errors.Join(store.Delete(t.Context(), bucket, lease.key, store.Condition{}), store.Delete(t.Context(), bucket, "c/0", store.Condition{})))
		testenv.WantFailure(t, putChunk(t, d), "taken over")
		testenv.WantFailure(t, d.Finish(t.Context(), nil), "taken over")
		if chunk := testenv.Must(store.Current(t.Context(), bucket, "c/0")); chunk != nil {
			t.Error("the late chunk is stored")
		}
	})
}

func TestASharedRunInABucketIsNotReplacedWhileAPartWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket := memory.New(nil)
		start, part, rival := runIn(bucket, false), runIn(bucket, false), runIn(bucket, true)
		testenv.Check(t, start.Begin(t.Context()))
		start.Close()
		part.marker, part.joined = start.marker, true
		testenv.Check(t, part.Begin(t.Context()))
		testenv.WantFailure(t, rival.Begin(t.Context()), "another zarrfs is writing")
		rival.Close()
		testenv.Check(t, errors.Join(putChunk(t, part), part.CheckSameRun(t.Context())))
		part.Close()
		testenv.Check(t, rival.Begin(t.Context()))
		rival.Close()
		testenv.WantFailure(t, part.Begin(t.Context()), "started again")
		part.Close()
	})
}

func TestAPrefixKeepsEveryAbility(t *testing.T) {
	storetest.RunWrapper(t, func(bucket store.Dir) store.Dir {
		p := &prefix{Forward: vfs.Forward{Dir: bucket}}
		testenv.Check(t, p.claim(t.Context()))
		t.Cleanup(func() { p.release(true) })
		return p
	})
}
