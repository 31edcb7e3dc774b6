package journal

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/store"
)

var crashPlace = Place{Dir: "/state/zarrfs", Source: "store"}

// A crashModel drives a journal at random. Before any operation of the disk it may
// ask what a loss of power would leave, and check that with a replay.
type crashModel struct {
	*testing.T
	random  *rand.Rand
	disk    *memDisk
	journal *Journal
	// allowed has, for each key, the value at the last successful Sync and all
	// since. An empty value stands for no change.
	allowed map[Key][]string
	current map[Key]string
}

func TestSyncedChangesSurviveACrash(t *testing.T) {
	seeds := uint64(30)
	if os.Getenv("ZARRFS_LONG") != "" {
		seeds = 2000
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := &crashModel{T: t, random: rand.New(rand.NewPCG(seed, 0)), allowed: map[Key][]string{}}
			for i := range 10 {
				m.allowed[Key(fmt.Sprint("key", i))] = []string{""}
			}
			m.restart(newMemDisk(m.random))
			for range 150 {
				m.step()
			}
		})
	}
}

func (m *crashModel) check(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

// A collector is a Replayer that takes every change.
type collector struct {
	journal *Journal
	values  map[Key]string
}

func (c collector) Take(ctx context.Context, change Change) error {
	data, err := store.ReadRange(ctx, change.Content, store.Range{Length: change.Content.Size()})
	if err != nil {
		return err
	}
	c.values[change.Key] = string(data)
	return c.journal.Set(change)
}

func (collector) Finish(context.Context, Recovery) error { return nil }

// replay adopts all journals of a disk, and checks what they hold.
func (m *crashModel) replay(d *memDisk) collector {
	all, err := find(d, crashPlace.Dir, "")
	m.check(err)
	j, err := create(d, crashPlace, 800)
	m.check(err)
	taken := collector{j, map[Key]string{}}
	for _, found := range all {
		m.check(found.Err)
		recovery, err := j.Adopt(m.Context(), found, taken)
		m.check(err)
		if len(recovery.Damage) > 0 {
			m.Fatalf("a crash damaged %q", recovery.Damage)
		}
	}
	for key, allowed := range m.allowed {
		if !slices.Contains(allowed, taken.values[key]) {
			m.Fatalf("%s is %q after a crash, want one of %q", key, taken.values[key], allowed)
		}
	}
	return taken
}

// restart goes on with a disk that has just lost power, and may lose it again
// during the replay.
func (m *crashModel) restart(d *memDisk) {
	d.before = func() {
		if m.random.IntN(25) == 0 {
			m.replay(d.afterPowerLoss())
		}
	}
	taken := m.replay(d)
	m.disk, m.journal, m.current = d, taken.journal, taken.values
	m.acknowledge()
	d.failSync = func() bool { return m.random.IntN(30) == 0 }
}

func (m *crashModel) acknowledge() {
	for key := range m.allowed {
		m.allowed[key] = []string{m.current[key]}
	}
}

func (m *crashModel) step() {
	keys := slices.Sorted(maps.Keys(m.allowed))
	key := keys[min(m.random.IntN(len(keys)), m.random.IntN(len(keys)))] // some change seldom, and pin their data files
	switch choice := m.random.IntN(100); {
	case choice < 50:
		m.set(key, strings.Repeat(fmt.Sprint(m.random.Uint32()), 1+m.random.IntN(3)*m.random.IntN(12)))
	case choice < 58:
		m.allowed[key] = append(m.allowed[key], "")
		m.journal.Done(ID{Key: key})
		delete(m.current, key)
	case choice < 72:
		m.sync()
	case choice < 86:
		m.journal.logIncomplete = m.random.IntN(4) == 0 // which has the log replaced
		_ = m.journal.Reclaim()                         // it may fail, but must lose nothing
	case choice < 89:
		_ = m.journal.SetNotices([]string{""}, NoticeUncertain)
	case choice < 97:
		m.read(key)
	default:
		m.restart(m.disk.afterPowerLoss())
	}
}

func (m *crashModel) set(key Key, value string) {
	m.allowed[key] = append(m.allowed[key], value)
	content := m.journal.NewContent()
	defer content.Release()
	_, err := content.WriteAt([]byte(value), 0)
	m.check(err)
	m.check(m.journal.Set(Change{ID: ID{Key: key}, Content: content}))
	m.current[key] = value
}

func (m *crashModel) sync() {
	if m.journal.Sync() != nil {
		return
	}
	if m.disk.failedSyncs > 0 {
		m.Fatal("Sync succeeded after an fsync had failed")
	}
	m.acknowledge()
}

// read checks that bytes which the disk has lost are an error, and never other bytes.
func (m *crashModel) read(key Key) {
	change := m.journal.changes[ID{Key: key}]
	if change == nil {
		return
	}
	want := m.current[key][m.random.IntN(2):]
	size := int64(len(want))
	got, err := store.ReadRange(m.Context(), change.Content, store.Range{Offset: change.Content.Size() - size, Length: size})
	if err != nil && m.disk.failedSyncs == 0 || err == nil && string(got) != want {
		m.Fatalf("%s reads as %q, want %q: %v", key, got, want, err)
	}
}
