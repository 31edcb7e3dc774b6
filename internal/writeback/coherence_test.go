package writeback

import (
	"testing"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/storetest"
)

func TestTheCoherentSourceKeepsEveryAbility(t *testing.T) {
	storetest.RunWrapper(t, func(source store.Dir) store.Dir { return newTree(Options{Source: source, Stored: source}).Source })
}
