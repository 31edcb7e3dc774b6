package demo_test

import (
	"os"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/cmd/zarrfs/internal/demo"
	"github.com/zarrfs/zarrfs/internal/sys/shell"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

func TestTheGuideNamesAProgramThatIsNotInstalledByItsPath(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	self, err := os.Executable()
	testenv.Check(t, err)
	if guide := new(demo.Demo).Guide(); !strings.Contains(guide, shell.Quote(self)+" status .") {
		t.Errorf("the guide is:\n%s", guide)
	}
}
