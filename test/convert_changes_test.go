//go:build integration

package test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

func byteArray(first, second string) map[string]string {
	return map[string]string{
		".zarray": `{"zarr_format":2,"shape":[8],"chunks":[4],"dtype":"|u1","compressor":null,"filters":null,"fill_value":0,"order":"C"}`,
		"0":       first, "1": second,
	}
}

func TestConvertNoticesAnArrayReplacedBetweenItsSteps(t *testing.T) {
	top := t.TempDir()
	source, dest := filepath.Join(top, "in"), filepath.Join(top, "out")
	testenv.WriteFiles(t, top+"/new", byteArray("BBBB", "BBBB"))
	testenv.Check(t, os.Chtimes(top+"/new/.zarray", time.Time{}, time.Unix(1e9, 0)))
	testenv.WriteFiles(t, source, byteArray("AAAA", "AAAA"))
	zarrfs(t, "convert", "--start", "--no-shards", source, dest)
	zarrfs(t, "convert", "--part", "0/2", source, dest)
	testenv.Check(t, os.Rename(source, top+"/old"))
	testenv.Check(t, os.Rename(top+"/new", source))
	wantFailure(t, tryZarrfs(t, "convert", "--part", "1/2", source, dest), 1, "was replaced")
	wantFailure(t, tryZarrfs(t, "convert", "--finish", source, dest), 1, "was replaced")
}

func TestConvertResumesPastABackdatedChunkWithALocalCache(t *testing.T) {
	source, dest := testenv.WriteFiles(t, t.TempDir(), byteArray("AAAA", "AAAA")), filepath.Join(t.TempDir(), "out")
	common := []string{"convert", "--cache-local", "--cache-dir", t.TempDir(), source, dest}
	for _, step := range [][]string{{"--start"}, {"--part", "0/1"}, nil, {"--part", "0/1", "--resume"}, {"--finish"}} {
		if step != nil {
			zarrfs(t, append(common[:len(common):len(common)], step...)...)
			continue
		}
		testenv.WriteFiles(t, source, map[string]string{"1": "BBBB"})
		testenv.Check(t, os.Chtimes(source+"/1", time.Time{}, time.Unix(1e9, 0)))
	}
	wantText(t, zarrfs(t, "cat", "--view", "files", dest, "array.raw"), "AAAABBBB")
}
