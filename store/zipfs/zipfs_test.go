package zipfs_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/local"
	"github.com/zarrfs/zarrfs/store/storetest"
	"github.com/zarrfs/zarrfs/store/zipfs"
)

func TestConformance(t *testing.T) {
	for _, method := range []uint16{zip.Store, zip.Deflate} {
		archive := makeZip(t, method, storetest.Sample())
		for name, data := range map[string][]byte{
			"plain":     archive,
			"prepended": slices.Concat([]byte("#!/bin/sh\nexit 0\n"), archive),
			"padded":    slices.Concat(archive, make([]byte, 5000)),
			"trailed":   slices.Concat(archive, []byte("signed by nobody")),
		} {
			t.Run(fmt.Sprint(name, method), func(t *testing.T) { storetest.Run(t, open(t, data), storetest.Sample()) })
		}
	}
	storetest.Run(t, open(t, rawZip(t)), nil)
}

func TestCorpus(t *testing.T) {
	tested := 0
	for _, c := range testenv.Corpus(t).Cases {
		if !strings.HasSuffix(c.Source, ".zip") {
			continue
		}
		tested++
		t.Run(c.Name, func(t *testing.T) {
			archive, err := os.ReadFile(c.Source)
			testenv.Check(t, err)
			want := unpack(t, archive)
			storetest.Run(t, open(t, archive), want)
			storetest.Run(t, open(t, slices.Concat(make([]byte, 777), archive)), want)
		})
	}
	if tested < 16 {
		t.Errorf("only %d zip cases", tested)
	}
}

// unpack is the standard library's reading of a case.
func unpack(t *testing.T, archive []byte) map[string][]byte {
	reader, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	testenv.Check(t, err)
	files := map[string][]byte{}
	for _, file := range reader.File {
		name := strings.TrimPrefix(strings.ReplaceAll(file.Name, `\`, "/"), "data.zarr/")
		if name == "" || strings.HasSuffix(name, "/") || strings.HasPrefix(name, "__MACOSX/") || path.Base(name) == ".DS_Store" {
			continue
		}
		content, err := file.Open()
		testenv.Check(t, err)
		files[name], err = io.ReadAll(content)
		testenv.Check(t, err)
	}
	return files
}

func TestNames(t *testing.T) {
	unicodePath := stored("x\x80", "named twice")
	unicodePath.Extra = binary.LittleEndian.AppendUint32([]byte{0x75, 0x70, 8, 0, 1}, crc32.ChecksumIEEE([]byte("x\x80")))
	unicodePath.Extra = append(unicodePath.Extra, "値"...)
	dir := open(t, rawZip(t,
		stored("a", "old"), stored("./a", "new"), stored(`d\\e`, "e"), stored("gr\x94\xe1e", "cp437"), unicodePath,
		stored("../up", "x"), stored("d/../../up", "x"), stored("/etc/x", "x"), stored(`..\up`, "x"), stored("d/..", "x"), stored("nul\x00", "x"),
		stored("both", "x"), stored("both/in", "in"), stored("later/in", "in"), stored("later", "x"),
		stored("hollow/", ""), stored("hollow", "file"), stored("d/._e", "x"), stored(".", "x"),
	))
	storetest.Run(t, dir, contents("a", "new", "d/e", "e", "größe", "cp437", "値", "named twice", "both/in", "in", "later/in", "in", "hollow", "file"))
	wantNote(t, dir, `"../up" is hidden, because its name leads out of the archive (and 5 more`)
	wantNote(t, dir, "hidden by a folder of the same name (and 1 more")
}

// With a folder for each entry, the index outgrows its first size, and then
// the size that the archive's count suggests.
func TestIndexGrows(t *testing.T) {
	items := make([]item, 1<<18)
	for i := range items {
		items[i] = stored(fmt.Sprint(i, "/0"), fmt.Sprint(i))
	}
	dir := open(t, rawZip(t, items...))
	for i := 0; i < len(items); i += 63 {
		if got, err := read(t, dir, items[i].Name); err != nil || got != items[i].data {
			t.Fatalf("%s holds %q, %v", items[i].Name, got, err)
		}
	}
}

func TestWrappingFolder(t *testing.T) {
	for names, strip := range map[string]string{
		"data/zarr.json data/a/zarr.json":         "data/",
		"data/a/zarr.json data/b/zarr.json":       "data/",
		"x.zarr/a/zarr.json x.zarr/a/c/0":         "x.zarr/",
		"out/run/3.zarr/0/0":                      "out/run/3.zarr/",
		"0/.zarray 0/0/0":                         "0/",
		"c/zarr.json c/c/0":                       "c/",
		"c/0/0 c/0/1":                             "",
		"0/0 0/1":                                 "",
		"14/0/0":                                  "",
		"zarr.json c/0":                           "",
		"zarr.json x.zarr/zarr.json":              "",
		"one.zarr/zarr.json other.zarr/zarr.json": "",
	} {
		t.Run(names, func(t *testing.T) {
			files, want := contents(), contents()
			for name := range strings.FieldsSeq(names) {
				files[name], want[strings.TrimPrefix(name, strip)] = []byte(name), []byte(name)
			}
			storetest.Run(t, open(t, makeZip(t, zip.Store, files)), want)
		})
	}
}

func TestBadEntriesFailAlone(t *testing.T) {
	for why, damage := range map[string]func(*item){
		"encrypted":        func(it *item) { it.Flags = 1 },
		"method 14":        func(it *item) { it.Method = 14 },
		"symbolic link":    func(it *item) { it.SetMode(fs.ModeSymlink) },
		"CRC-32":           func(it *item) { it.CRC32++ },
		"does not go with": func(it *item) { it.Method, it.UncompressedSize64 = zip.Deflate, 1<<29 },
		"past the end":     func(it *item) { it.CompressedSize64, it.UncompressedSize64 = 1<<20, 1<<20 },
		"corrupt":          func(it *item) { it.Method = zip.Deflate },
		"does not match": func(it *item) {
			it.Method, it.data, it.CompressedSize64 = zip.Deflate, "\x01\x04\x00\xfb\xffgoOd", 9
		},
	} {
		bad := stored("bad", "good")
		damage(&bad)
		dir := open(t, rawZip(t, bad, stored("fine", "fine")))
		_, err := read(t, dir, "bad")
		testenv.WantFailure(t, err, why)
		if got, err := read(t, dir, "fine"); got != "fine" {
			t.Errorf("beside an entry that says %q: %q, %v", why, got, err)
		}
	}
}

func TestChecksumCoversReadsInPieces(t *testing.T) {
	bad := stored("bad", "0123456789")
	bad.CRC32++
	file, err := store.Stat(t.Context(), open(t, rawZip(t, bad)), "bad")
	testenv.Check(t, err)
	testenv.Check(t, store.ReadFull(t.Context(), file, make([]byte, 6), 0))
	testenv.WantFailure(t, store.ReadFull(t.Context(), file, make([]byte, 4), 6), "CRC-32")
}

func TestEndRecordLookalikes(t *testing.T) {
	inner := rawZip(t, stored("inner", "x"))
	outer := rawZip(t, stored("nested.zip", string(inner)), stored("last", "some more bytes"))
	_, err := openFile(t.Context(), newFS(t, 1<<20, 0), store.Bytes(outer[:len(outer)-30], time.Time{}))
	if !errors.Is(err, zipfs.ErrNotZip) {
		t.Errorf("an archive cut short, with a zip in it: %v", err)
	}
	commented := slices.Concat(inner, rawZip(t))
	commented[len(inner)-2] = 22
	storetest.Run(t, open(t, commented), contents("inner", "x"))
}

// sparse is a file of zeros with bytes at its start and its end.
type sparse struct {
	head, tail []byte
	gap        int64
}

func (s sparse) Info() store.Info {
	return store.Info{Size: int64(len(s.head)+len(s.tail)) + s.gap, Version: "sparse"}
}

func (s sparse) ReadAt(_ context.Context, p []byte, off int64) (int, error) {
	p, end := store.Clamp(p, off, s.Info().Size)
	for i := range p {
		if at := off + int64(i); at < int64(len(s.head)) {
			p[i] = s.head[at]
		} else if inTail := at - int64(len(s.head)) - s.gap; inTail >= 0 {
			p[i] = s.tail[inTail]
		} else {
			p[i] = 0
		}
	}
	return len(p), end
}

func TestEntryAbove4GiB(t *testing.T) {
	const gap = 5 << 30
	var written bytes.Buffer
	writer := zip.NewWriter(&zeroSkipper{&written})
	w, err := writer.CreateRaw(&zip.FileHeader{Name: "big", CompressedSize64: gap + 3, UncompressedSize64: gap + 3})
	testenv.Check(t, errors.Join(err, writer.Flush()))
	head := written.Len()
	for zeros, n := make([]byte, 1<<20), 0; n < gap>>20; n++ {
		_, _ = w.Write(zeros)
	}
	_, _ = io.WriteString(w, "end")
	w, err = writer.Create("after")
	testenv.Check(t, err)
	_, _ = io.WriteString(w, "beyond")
	testenv.Check(t, writer.Close())

	dir, err := openFile(t.Context(), newFS(t, 1<<20, time.Hour), sparse{written.Bytes()[:head], written.Bytes()[head:], gap})
	testenv.Check(t, err)
	file, data, err := store.Fetch(t.Context(), dir, "big", store.Range{Suffix: true, Length: 4})
	if err != nil || string(data) != "\x00end" || file.Info().Size != gap+3 {
		t.Errorf("got %q, %v", data, err)
	}
	if got, err := read(t, dir, "after"); got != "beyond" {
		t.Errorf("got %q, %v", got, err)
	}
}

// A zeroSkipper leaves out writes of a mebibyte.
type zeroSkipper struct{ io.Writer }

func (z *zeroSkipper) Write(p []byte) (int, error) {
	if len(p) == 1<<20 {
		return len(p), nil
	}
	return z.Writer.Write(p)
}

func TestFollowsChanges(t *testing.T) {
	for _, ttl := range []time.Duration{0, time.Hour} {
		ctx, path := t.Context(), filepath.Join(t.TempDir(), "a.zip")
		locate := func(context.Context) (store.File, error) {
			node, err := new(local.FS).Open(path)
			file, _ := node.(store.File)
			return file, err
		}
		testenv.Check(t, os.WriteFile(path, rawZip(t, stored("top", ""), stored("d/k", "old")), 0o600))
		first, err := locate(ctx)
		testenv.Check(t, err)
		root, err := newFS(t, 1<<20, ttl).Open(ctx, path, first, locate)
		testenv.Check(t, err)
		held, err := store.ResolveDir(ctx, root, "d")
		testenv.Check(t, err)
		old, err := store.Stat(ctx, held, "k")
		testenv.Check(t, err)

		testenv.Check(t, os.WriteFile(path, rawZip(t, stored("top", ""), stored("d/k", "NEW"), stored("d/more", "m")), 0o600))
		if ttl > 0 { // before the TTL is over, only a failed read tells
			if _, err := store.ReadRange(ctx, old, store.Range{Length: 3}); !errors.Is(err, store.ErrChanged) {
				t.Errorf("reading the old version: %v", err)
			}
		}
		storetest.Run(t, held, contents("k", "NEW", "more", "m"))
		testenv.Check(t, os.Remove(path))
		if ttl == 0 {
			_, err = held.Lookup(ctx, "absent")
			testenv.WantFailure(t, err, "a.zip")
		}
	}
}

func manyEntries(t testing.TB, count int) []byte {
	items := []item{stored("zarr.json", "{}")}
	for i := range count - 1 {
		items = append(items, stored(fmt.Sprintf("a/c/%d/%d/%d", i/3600, i/60%60, i%60), fmt.Sprint(i)))
	}
	return rawZip(t, items...)
}

func TestFewReadsEvenIfTheIndexDoesNotFit(t *testing.T) {
	const count = 66000 // more than 16 bits can count
	file := &countedFile{File: store.Bytes(manyEntries(t, count), time.Time{})}
	dir, err := openFile(t.Context(), newFS(t, 64<<10, time.Hour), file)
	testenv.Check(t, err)
	if reads := file.reads.Swap(0); reads > 2 {
		t.Errorf("opening took %d reads", reads)
	}
	const sampled = 1000
	for n := range sampled {
		i := count - 2 - n*(count/sampled)
		if got, err := read(t, dir, fmt.Sprintf("a/c/%d/%d/%d", i/3600, i/60%60, i%60)); got != fmt.Sprint(i) {
			t.Fatalf("entry %d: %q, %v", i, got, err)
		}
	}
	if reads := file.reads.Load(); reads != sampled {
		t.Errorf("%d entries took %d reads", sampled, reads)
	}
}

func TestRangesDoNotReadAnEntryAgain(t *testing.T) {
	const size, piece = 1 << 20, 1 << 16
	for method, wantReads := range map[uint16]int64{zip.Store: size/piece + 1, zip.Deflate: 1} {
		file := &countedFile{File: store.Bytes(makeZip(t, method, map[string][]byte{"shard": make([]byte, size)}), time.Time{})}
		dir, err := openFile(t.Context(), newFS(t, size/2, time.Hour), file)
		testenv.Check(t, err)
		file.reads.Store(0)
		for offset := int64(size - piece); offset >= 0; offset -= piece {
			_, _, err := store.Fetch(t.Context(), dir, "shard", store.Range{Offset: offset, Length: piece})
			testenv.Check(t, err)
		}
		if reads := file.reads.Load(); reads != wantReads {
			t.Errorf("method %d: %d reads, want %d", method, reads, wantReads)
		}
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(rawZip(f, stored("w/a/b", "text"), stored("w/a", "x"), stored("../c", "y")))
	f.Add(makeZip(f, zip.Deflate, contents("zarr.json", "{}", "c/0", strings.Repeat("z", 300))))
	zip64, err := os.ReadFile(testenv.CaseSource(f, "zip-zip64"))
	testenv.Check(f, err)
	f.Add(zip64)
	archives := newFS(f, 64<<20, time.Hour)
	f.Fuzz(func(t *testing.T, archive []byte) {
		dir, err := openFile(t.Context(), archives, store.Bytes(archive, time.Time{}))
		if err != nil {
			if errors.Is(err, store.ErrNotFound) || strings.Contains(err.Error(), "panic") {
				t.Fatal(err)
			}
			return
		}
		for key, err := range store.Walk(t.Context(), dir) {
			if err != nil || !store.ValidKey(key) {
				t.Fatalf("listed %q: %v", key, err)
			}
			_, _, err := store.Fetch(t.Context(), dir, key, store.Range{Length: 1 << 16})
			if errors.Is(err, store.ErrNotFound) || err != nil && strings.Contains(err.Error(), "panic:") {
				t.Fatalf("listed %q: %v", key, err)
			}
		}
	})
}

func BenchmarkOpen200000(b *testing.B) {
	const count = 200_000
	file := store.Bytes(manyEntries(b, count), time.Time{})
	b.ReportAllocs()
	for b.Loop() {
		archives := newFS(b, 1<<30, time.Hour)
		dir, err := openFile(b.Context(), archives, file)
		testenv.Check(b, err)
		_, _, err = store.ReadFile(b.Context(), dir, "a/c/31/4/15", 100)
		testenv.Check(b, err)
		b.ReportMetric(float64(archives.Cache.Stats().Indexes)/count, "index-bytes/entry")
		archives.Cache.Close()
	}
}
