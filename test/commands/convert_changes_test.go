//go:build integration

package commands_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func byteArray(first, second string) map[string]string {
	return map[string]string{
		".zarray": `{"zarr_format":2,"shape":[8],"chunks":[4],"dtype":"|u1","compressor":null,"filters":null,"fill_value":0,"order":"C"}`,
		"0":       first, "1": second,
	}
}

func TestConvertNoticesAnArrayReplacedBetweenItsSteps(t *testing.T) {
	t.Parallel()
	top := t.TempDir()
	source, dest := filepath.Join(top, "in"), filepath.Join(top, "out")
	testenv.WriteFiles(t, top+"/new", byteArray("BBBB", "BBBB"))
	testenv.Check(t, os.Chtimes(top+"/new/.zarray", time.Time{}, time.Unix(1e9, 0)))
	testenv.WriteFiles(t, source, byteArray("AAAA", "AAAA"))
	e2e.Run(t, "convert", "--start", "--no-shards", source, dest)
	e2e.Run(t, "convert", "--part", "0/2", source, dest)
	testenv.Check(t, os.Rename(source, top+"/old"))
	testenv.Check(t, os.Rename(top+"/new", source))
	e2e.WantExit(t, e2e.Try(t, "convert", "--part", "1/2", source, dest), 1, "was replaced")
	e2e.WantExit(t, e2e.Try(t, "convert", "--finish", source, dest), 1, "was replaced")
}

func TestConvertResumesPastABackdatedChunkWithALocalCache(t *testing.T) {
	t.Parallel()
	source, dest := testenv.WriteFiles(t, t.TempDir(), byteArray("AAAA", "AAAA")), filepath.Join(t.TempDir(), "out")
	common := []string{"convert", "--cache-local", "--cache-dir", t.TempDir(), source, dest}
	for _, step := range [][]string{{"--start"}, {"--part", "0/1"}, nil, {"--part", "0/1", "--resume"}, {"--finish"}} {
		if step != nil {
			e2e.Run(t, append(common[:len(common):len(common)], step...)...)
			continue
		}
		testenv.WriteFiles(t, source, map[string]string{"1": "BBBB"})
		testenv.Check(t, os.Chtimes(source+"/1", time.Time{}, time.Unix(1e9, 0)))
	}
	e2e.WantText(t, e2e.Run(t, "cat", "--view", "files", dest, "array.raw"), "AAAABBBB")
}
