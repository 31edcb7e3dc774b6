package durable_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/zarrfs/zarrfs/internal/sys/durable"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

func TestAFileAppearsWholeOrNotAtAll(t *testing.T) {
	dir, broken := t.TempDir(), errors.New("broken")
	path := filepath.Join(dir, "file")
	write := func(text string, failure error, rename func(from, to string) error) error {
		temporary := testenv.Must(os.CreateTemp(dir, ""))
		return durable.WriteAtomically(temporary, func(file *os.File) error {
			testenv.Must(file.WriteString(text))
			return failure
		}, func() error { return rename(temporary.Name(), path) })
	}
	for _, step := range []struct {
		text          string
		rename        func(from, to string) error
		failure, want error
		content       string
	}{
		{"first", durable.RenameNew, nil, nil, "first"},
		{"second", durable.RenameNew, nil, fs.ErrExist, "first"},
		{"third", durable.Rename, broken, broken, "first"},
		{"fourth", durable.Rename, nil, nil, "fourth"},
	} {
		err := write(step.text, step.failure, step.rename)
		content, names := string(testenv.Must(os.ReadFile(path))), testenv.Must(os.ReadDir(dir))
		if !errors.Is(err, step.want) || content != step.content || len(names) != 1 {
			t.Errorf("%s: %v; the file holds %q, among %v", step.text, err, content, names)
		}
	}
}
