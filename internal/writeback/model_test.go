package writeback_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// A model knows, for each key, its values since the last fsync. The last is the
// present one, and "" stands for none.
type model struct {
	*rig
	random *rand.Rand
	keys   []string
	values map[string][]string
}

func TestModel(t *testing.T) {
	seeds := uint64(12)
	if os.Getenv("ZARRFS_LONG") != "" {
		seeds = 300
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := &model{rig: newRig(t, 400<<(seed%4*2)), random: rand.New(rand.NewPCG(seed, 1)), keys: []string{"x", "a/y"}}
			for i := range 16 {
				m.keys = append(m.keys, fmt.Sprintf("a/c/%d/%d", i/4, i%4))
			}
			m.values = map[string][]string{}
			for _, key := range m.keys {
				m.values[key] = []string{""}
			}
			for range 250 {
				m.step()
			}
			m.source.failing.Store(false)
			testenv.Check(t, m.Close())
			for _, key := range m.keys {
				if got := m.stored(key); got != m.now(key) {
					t.Errorf("%s is stored as %q, want %q", key, got, m.now(key))
				}
			}
			if _, err := os.Stat(m.dir); err == nil {
				t.Error("the journal is still there")
			}
		})
	}
}

func (m *model) now(key string) string { return m.values[key][len(m.values[key])-1] }

func (m *model) pick() string { return m.keys[m.random.IntN(len(m.keys))] }

// expect notes that key should have become value. After a failure it may not have.
func (m *model) expect(key, value string, err error) {
	m.Helper()
	got := m.read(key)
	if err != nil && !m.source.failing.Load() || got != value && (err == nil || got != m.now(key)) {
		m.Fatalf("%s is %q after %q, want %q: %v", key, got, m.now(key), value, err)
	}
	m.values[key] = append(m.values[key], value, got)
}

func (m *model) step() {
	ctx, key, data := m.Context(), m.pick(), strings.Repeat(fmt.Sprint(m.random.Uint32()), 1+m.random.IntN(9))
	dir, name := m.parent(key)
	old := m.now(key)
	switch choice := m.random.IntN(100); {
	case choice < 25:
		m.expect(key, data, m.write(key, data))
	case choice < 45:
		if m.write(key+".__lock", data) == nil {
			m.expect(key, data, dir.Rename(ctx, name+".__lock", dir, name))
		}
	case choice < 60:
		m.edit(key, data)
	case choice < 68 && old != "":
		m.expect(key, "", dir.Remove(ctx, name))
	case choice < 74 && old != "" && !m.source.failing.Load():
		if other := m.pick(); other != key {
			to, newName := m.parent(other)
			err := dir.Rename(ctx, name, to, newName)
			m.expect(other, old, err)
			m.expect(key, "", err)
		}
	case choice < 80:
		// A store that takes no notice fails the call, but the journal is synced all the same.
		if err := m.Sync(ctx); !errors.Is(err, errInjected) || !m.source.failing.Load() {
			testenv.Check(m, err)
		}
		for _, key := range m.keys {
			m.values[key] = []string{m.now(key)}
		}
	case choice < 84:
		if err := m.Publish(ctx, vfs.Unresolved); err != nil && !m.source.failing.Load() || err == nil && m.stored(key) != old {
			m.Fatalf("%s is stored as %q, want %q: %v", key, m.stored(key), old, err)
		}
	case choice < 90:
		m.source.failing.Store(m.random.IntN(3) == 0)
	case choice < 93:
		m.crash(m.random.IntN(2) == 0)
	case choice < 96:
		m.checkListing()
	}
}

// edit writes into a file and cuts it.
func (m *model) edit(key, data string) {
	want := []byte(m.now(key))
	offset := m.random.IntN(len(want) + 5)
	size := 1 + m.random.IntN(offset+len(data)+5)
	want = append(want, make([]byte, offset+len(data)+5)...)
	copy(want[offset:], data)
	m.expect(key, string(want[:size]), m.use(key, true, func(file vfs.MutableFile) error {
		if err := file.WriteAt(m.Context(), []byte(data), int64(offset)); err != nil {
			return err
		}
		return file.Truncate(m.Context(), int64(size))
	}))
}

// crash kills the tree. A loss of power also takes some of the log after the
// last mark of a sync.
func (m *model) crash(power bool) {
	path := filepath.Join(m.die(), "log")
	if power {
		log := testenv.Must(os.ReadFile(path))
		safe := strings.LastIndex(string(log), `{"synced"`)
		testenv.Check(m, os.Truncate(path, int64(safe+m.random.IntN(len(log)-safe))))
	}
	m.source.failing.Store(false)
	m.open()
	if conflicts := m.Stats().Conflicts; conflicts > 0 && !power {
		m.Fatalf("%d conflicts with no other writer", conflicts)
	}
	testenv.Check(m, m.Publish(m.Context(), vfs.KeepStore))
	for _, key := range m.keys {
		got := m.stored(key)
		if !slices.Contains(m.values[key], got) || !power && got != m.now(key) {
			m.Fatalf("%s is %q after a crash, and had been %q", key, got, m.values[key])
		}
		m.values[key] = []string{got}
	}
}

func (m *model) checkListing() {
	listed := map[string]int{}
	for key, err := range store.Walk(m.Context(), m.Tree) {
		testenv.Check(m, err)
		listed[key]++
	}
	for _, key := range m.keys {
		if listed[key] != min(len(m.now(key)), 1) {
			m.Fatalf("%s is listed %d times, and is %q", key, listed[key], m.now(key))
		}
	}
}
