package record_test

import (
	"errors"
	"testing"

	"github.com/zarrfs/zarrfs/internal/command/record"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store/memory"
)

type note struct {
	Text string `json:"text,omitempty"`
}

var notes = record.Format[note]{Field: "zarrfs_note", Version: 2}

func TestTheVersionComesFirst(t *testing.T) {
	for text, want := range map[string]string{"": `{"zarrfs_note":2}`, "a": `{"zarrfs_note":2,"text":"a"}`} {
		if got := string(testenv.Must(notes.Encode(note{text}))); got != want+"\n" {
			t.Errorf("%q, want %q", got, want)
		}
	}
}

func TestVersionsAreChecked(t *testing.T) {
	for text, want := range map[string]error{
		`{"zarrfs_note": 1}`: nil, `{"zarrfs_note": 2, "more": 1}`: nil, `{"zarrfs_note": 3, "text": []}`: record.ErrNewer,
		`{"zarrfs_note": 2, "text": []}`: record.ErrDamaged, `{"zarrfs_other": 1}`: record.ErrDamaged, `{"zarr`: record.ErrDamaged,
	} {
		if _, err := notes.Decode([]byte(text)); !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", text, err, want)
		}
	}
}

func TestCreateKeepsTheFirstRecord(t *testing.T) {
	dir := memory.New(nil)
	if !testenv.Must(notes.Create(t.Context(), dir, "key", note{"first"})) || testenv.Must(notes.Create(t.Context(), dir, "key", note{"second"})) {
		t.Error("only the first call creates")
	}
	if got, _, err := notes.Read(t.Context(), dir, "key"); err != nil || got.Text != "first" {
		t.Error(got, err)
	}
}
