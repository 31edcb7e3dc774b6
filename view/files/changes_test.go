package files_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/view/files"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// row returns the metadata of an array of bytes, in uncompressed chunks of two.
func row(length int, attributes string) []byte {
	return fmt.Appendf(nil, `{"zarr_format":3,"node_type":"array","shape":[%d],"data_type":"uint8","fill_value":0,
		"chunk_grid":{"name":"regular","configuration":{"chunk_shape":[2]}},"chunk_key_encoding":{"name":"default"},
		"codecs":[{"name":"bytes"}],"attributes":{%s}}`, length, attributes)
}

func readAll(ctx context.Context, file store.File) (string, error) {
	data, err := store.ReadRange(ctx, file, store.Range{Length: file.Info().Size})
	return string(data), err
}

func TestNewChunkMovesTheVersionOfAnArrayOfAnySize(t *testing.T) {
	for _, chunks := range []int{3, 2000, 5000, 9000} {
		for _, maxAge := range []time.Duration{0, ttl} {
			synctest.Test(t, func(t *testing.T) {
				source, o := zarrtest.NewStore(map[string][]byte{"a/zarr.json": row(2*chunks, "")}), options(t, selection.Flags{}, "raw")
				o.TTL = maxAge
				view := show(t, source, o)
				before := stat(t, view, "a.raw")
				_, err := readAll(t.Context(), before)
				testenv.Check(t, err)

				source.Write(t, map[string][]byte{fmt.Sprint("a/c/", chunks-1): []byte("ok")})
				time.Sleep(maxAge + 1)
				source.Requests.Store(0)
				after := stat(t, view, "a.raw")
				if after.Info().Version == before.Info().Version || after.Info().ModTime.Unix() <= before.Info().ModTime.Unix() {
					t.Errorf("%d chunks, TTL %v: %+v became %+v", chunks, maxAge, before.Info(), after.Info())
				}
				if requests := source.Requests.Load(); chunks > 4096 && requests > 50 {
					t.Errorf("a lookup of %d chunks made %d requests", chunks, requests)
				}
				time.Sleep(maxAge + 1)
				if again := stat(t, view, "a.raw").Info(); again != after.Info() {
					t.Errorf("%d chunks, TTL %v: it changed again with nothing read, to %+v", chunks, maxAge, again)
				}
				if text, err := readAll(t.Context(), after); err != nil || !strings.HasSuffix(text, "ok") {
					t.Errorf("%d chunks, TTL %v: old values, or %v", chunks, maxAge, err)
				}
				time.Sleep(ttl)
			})
		}
	}
}

func TestUnchangedArrayNeverBreaksItsReaders(t *testing.T) {
	for chunks, keepsVersion := range map[int]bool{2000: true, 9000: false} {
		synctest.Test(t, func(t *testing.T) {
			view := show(t, zarrtest.NewStore(map[string][]byte{"a/zarr.json": row(2*chunks, "")}), options(t, selection.Flags{}, "raw", "npy"))
			open := stat(t, view, "a.raw")
			for range 2 {
				_, err := readAll(t.Context(), open)
				testenv.Check(t, err)
				time.Sleep(ttl + 1)
				sibling := stat(t, view, "a.npy").Info()
				time.Sleep(time.Millisecond)
				if stat(t, view, "a.npy").Info() != sibling {
					t.Errorf("%d chunks: a file changed between two lookups", chunks)
				}
				if kept := stat(t, view, "a.raw").Info() == open.Info(); kept != keepsVersion {
					t.Errorf("%d chunks: kept its version: %t", chunks, kept)
				}
				if changed := open.(store.Follower).LastChange(t.Context()); !changed.Equal(open.Info().ModTime) {
					t.Errorf("%d chunks: the time of the open file moved to %v", chunks, changed)
				}
			}
			time.Sleep(ttl)
		})
	}
}

func TestOpenFileAfterAChange(t *testing.T) {
	for name, c := range map[string]struct {
		change map[string][]byte
		// What the version gives, and what following it does. Empty is ErrChanged.
		version, followed string
	}{
		"append":            {map[string][]byte{"a/zarr.json": row(6, ""), "a/c/1": []byte("cd"), "a/c/2": []byte("ef")}, "abc", "abc"},
		"rewrite":           {map[string][]byte{"a/c/0": []byte("AB")}, "", "ABc"},
		"rewrite at an end": {map[string][]byte{"a/c/1": []byte("C-")}, "", "abC"},
		"shrink":            {map[string][]byte{"a/zarr.json": row(2, ""), "a/c/1": nil}, "", ""},
		"longer, rescaled":  {map[string][]byte{"a/zarr.json": row(6, `"scale_factor":2`)}, "", ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			source := zarrtest.NewStore(map[string][]byte{"a/zarr.json": row(3, ""), "a/c/0": []byte("ab"), "a/c/1": []byte("c-")})
			open := stat(t, show(t, source, options(t, selection.Flags{}, "raw")), "a.raw")
			_, err := readAll(t.Context(), open)
			testenv.Check(t, err)
			source.Write(t, c.change)
			time.Sleep(ttl + 1)
			follower := open.(store.Follower)
			if c.version == "" && c.followed != "" && !follower.LastChange(t.Context()).After(open.Info().ModTime) {
				t.Errorf("%s: the time did not move", name)
			}
			for file, want := range map[store.File]string{open: c.version, follower.Follow(): c.followed} {
				if got, err := readAll(t.Context(), file); got != want || want == "" && !errors.Is(err, store.ErrChanged) {
					t.Errorf("%s: %T gave %q, %v; want %q", name, file, got, err, want)
				}
			}
			time.Sleep(ttl)
		})
	}
}

func TestQuickChangesEndInASecondOfTheirOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, o := zarrtest.NewStore(map[string][]byte{"a/zarr.json": row(2, "")}), options(t, selection.Flags{}, "raw")
		o.TTL = 0
		view := show(t, source, o)
		var last time.Time
		for i := range byte(10) {
			last = stat(t, view, "a.raw").Info().ModTime
			read(t, view, "a.raw")
			source.Write(t, map[string][]byte{"a/c/0": {i, i}})
			time.Sleep(time.Millisecond)
		}
		if ahead := time.Until(stat(t, view, "a.raw").Info().ModTime); ahead > 2*time.Second {
			t.Errorf("the time is %v ahead", ahead)
		}
		time.Sleep(time.Second)
		if now := stat(t, view, "a.raw").Info().ModTime; now.Unix() <= last.Unix() {
			t.Errorf("the time is %v, and that of older values was %v", now, last)
		}
		time.Sleep(ttl)
	})
}

func TestHeaderIsBuiltAgainAfterItsValuesFailedToLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inline := filemap.ArrayFile{Suffix: ".inline", Build: func(ctx context.Context, a *filemap.Array) (*filemap.Map, error) {
			values := make([]byte, 2)
			if err := a.Read(ctx, values, grid.Whole(a.Shape())); err != nil {
				return filemap.New(filemap.Failing(2, err)), nil
			}
			return filemap.New(filemap.Bytes(values)), nil
		}}
		source := zarrtest.NewStore(map[string][]byte{"a/zarr.json": row(2, ""), "a/c/0": []byte("ab")})
		var online atomic.Bool
		source.Before = func(key string) error {
			if key == "a/c/0" && !online.Load() {
				return errors.New("offline")
			}
			return nil
		}
		view, err := files.NewWithFormats(t.Context(), source, options(t, selection.Flags{}), []filemap.Format{{Arrays: []filemap.ArrayFile{inline}}})
		testenv.Check(t, err)
		stat(t, view, "a.inline")
		online.Store(true)
		time.Sleep(ttl + 1)
		if got := read(t, view, "a.inline"); !bytes.Equal(got, []byte("ab")) {
			t.Errorf("got %q", got)
		}
	})
}

func TestTimeOfASmallArrayMovesThoughNothingWasRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := zarrtest.NewStore(map[string][]byte{"a/zarr.json": row(6, ""), "a/c/0": []byte("ab")})
		view := show(t, source, options(t, selection.Flags{}, "raw"))
		before := stat(t, view, "a.raw").Info()
		time.Sleep(ttl + 1)
		if stat(t, view, "a.raw").Info() != before {
			t.Error("the file changed by itself")
		}
		source.Write(t, map[string][]byte{"a/c/2": []byte("ef")})
		time.Sleep(ttl + 1)
		after := stat(t, view, "a.raw").Info()
		time.Sleep(ttl + 1)
		if !after.ModTime.After(before.ModTime) || stat(t, view, "a.raw").Info() != after {
			t.Errorf("%+v became %+v, or changed again", before, after)
		}
	})
}
