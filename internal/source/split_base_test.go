package source

import (
	"testing"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/storetest"
)

func TestTheBaseOfASplitArrayKeepsEveryAbility(t *testing.T) {
	storetest.RunWrapper(t, func(base store.Dir) store.Dir { return &splitBase{Forward: vfs.Forward{Dir: base}} })
}
