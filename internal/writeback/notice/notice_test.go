package notice_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/writeback/notice"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
)

const journalDir = "/stage/journal-owner-TAG"

func TestANoticeIsPostedReadAndRemoved(t *testing.T) {
	ctx, origin := t.Context(), notice.Origin{Source: "/data/caf\xe9", Server: "server"}
	board := testenv.Must(notice.BoardOf(ctx, memory.New(nil), "a"))
	testenv.Check(t, board.Post(ctx, journalDir, origin, "a"))
	all := testenv.Must(board.List(ctx))
	if len(all) != 1 || all[0].Tag != "TAG" || all[0].Journal != journalDir || all[0].Dir != "a" || !all[0].SameStore(origin) {
		t.Errorf("the board has %+v", all)
	}
	testenv.Check(t, board.Remove(ctx, "TAG"))
	if _, err := board.Read(ctx, "TAG"); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("reading a removed notice: %v", err)
	}
}

func TestANoticeThatMakesNoSenseIsStillListed(t *testing.T) {
	for text, want := range map[string]string{
		`{"zarrfs_notice": 2}`: "version 2",
		`{"zarrfs_notice": 1, "journal": "/journal-owner-OTHER"}`: "damaged",
		`{`: "damaged",
	} {
		source := memory.New(map[string][]byte{".zarrfs/notice-TAG": []byte(text)})
		all := testenv.Must(testenv.Must(notice.BoardOf(t.Context(), source, "")).List(t.Context()))
		if len(all) != 1 || all[0].Tag != "TAG" {
			t.Fatalf("%s is listed as %+v", text, all)
		}
		testenv.WantFailure(t, all[0].Err, want)
	}
}

func TestASearchGoesLevelByLevelAndNotIntoArrays(t *testing.T) {
	source := memory.New(map[string][]byte{
		"g/a/.zarray": []byte(`{"zarr_format": 2, "shape": [1, 1], "chunks": [1, 1], "dtype": "|u1", "fill_value": 0, "order": "C", "compressor": null, "filters": null}`),
		"g/a/0/0":     []byte("x"),
		"h/file":      []byte("x"),
	})
	testenv.Check(t, testenv.Must(notice.BoardOf(t.Context(), source, "g/a")).Post(t.Context(), journalDir, notice.Origin{}, "g/a"))
	for limit, want := range map[int]string{0: "[:0 g:0 h:0 g/a:1]", 2: "[:0 g:0]"} {
		var got []string
		for _, visited := range testenv.Must(notice.Search(t.Context(), source, limit)) {
			got = append(got, fmt.Sprintf("%s:%d", visited.Key, len(visited.Notices)))
		}
		if fmt.Sprint(got) != want {
			t.Errorf("with limit %d the search saw %v, want %s", limit, got, want)
		}
	}
}
