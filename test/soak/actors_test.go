//go:build integration

package soak_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// An actor does one step of its part in the soak, and is called again and again.
type actor func(*rand.Rand) error

func (m *soakModel) readChunkFile(array string) actor {
	return func(random *rand.Rand) error {
		c := soakChunk(random.IntN(soakChunks))
		stored, err := os.ReadFile(filepath.Join(array, "c", c.key("/")))
		if c.absent() && errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		values, err := m.decoder.DecodeAll(stored, nil)
		return errors.Join(err, m.checkChunk(c, values))
	}
}

func (m *soakModel) readV2Chunk(array string) actor {
	return func(random *rand.Rand) error {
		c := soakChunk(random.IntN(soakChunks))
		values, err := os.ReadFile(filepath.Join(array, c.key(".")))
		if err != nil {
			return err
		}
		if len(values) != 4*soakChunkLength {
			return fmt.Errorf("chunk %s has %d bytes", c.key("."), len(values))
		}
		return m.checkChunk(c, values)
	}
}

func (m *soakModel) readShard(array string) actor {
	return func(random *rand.Rand) error {
		shard := random.IntN(soakShards)
		data, err := os.ReadFile(filepath.Join(array, soakShardKey(shard)))
		if err != nil {
			return err
		}
		return m.checkShard(shard, data)
	}
}

// A rangeReader reads part of an open file in its own way. It may return only the start of that.
type rangeReader func(file *os.File, offset, length int, random *rand.Rand) ([]byte, error)

// inPieces calls read for each piece of data, and returns as much of data as it has got through.
//
// It stops early when that takes long, so that only a read that does not return counts as a hang.
// Where shards are replaced faster than the flaky server delivers a layer of chunks, each plane
// fetches them again, and the longest range would take minutes.
func inPieces(data []byte, size int, read func(piece []byte) error) ([]byte, error) {
	done, stop := 0, time.Now().Add(hangTimeout/4)
	for piece := range slices.Chunk(data, size) {
		if err := read(piece); err != nil {
			return nil, err
		}
		done += len(piece)
		if time.Now().After(stop) {
			break
		}
	}
	return data[:done], nil
}

func readInSteps(file *os.File, offset, length int, random *rand.Rand) ([]byte, error) {
	section := io.NewSectionReader(file, int64(offset), int64(length))
	return inPieces(make([]byte, length), 4096<<random.IntN(9), func(piece []byte) error {
		_, err := io.ReadFull(section, piece)
		return err
	})
}

// readMapped has the kernel touch the pages. A fault in Go code would hold up
// the garbage collector, and so all other actors.
func readMapped(file *os.File, offset, length int, _ *rand.Rand) ([]byte, error) {
	mapped, err := unix.Mmap(int(file.Fd()), 0, offset+length, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	defer unix.Munmap(mapped) //nolint:errcheck // it fails only for a bad address
	fd, err := unix.MemfdCreate("copy", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	copied := os.NewFile(uintptr(fd), "copy")
	defer copied.Close()
	touched, err := inPieces(mapped[offset:], 1<<20, func(piece []byte) error {
		_, err := copied.Write(piece)
		return err
	})
	if err != nil {
		return nil, err
	}
	data := make([]byte, len(touched))
	_, err = copied.ReadAt(data, 0)
	return data, err
}

// readSomewhere reads a random range of a file, of 4 bytes to 16 MiB, that starts
// a multiple of 4 after skip.
func readSomewhere(path string, skip, size int, read rangeReader, check func(data []byte, offset int) error) actor {
	return func(random *rand.Rand) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		offset := 4 * random.IntN(size/4)
		data, err := read(file, skip+offset, min(4<<random.IntN(23), size-offset), random)
		if err != nil {
			return err
		}
		return check(data, offset)
	}
}

func (m *soakModel) readValues(path string, header int, read rangeReader) actor {
	return readSomewhere(path, header, soakBytes, read, func(data []byte, offset int) error { return m.checkElements(data, offset/4) })
}

func readUnchanging(path string, want []byte, read rangeReader) actor {
	return readSomewhere(path, 0, len(want), read, func(data []byte, offset int) error {
		if !bytes.Equal(data, want[offset:offset+len(data)]) {
			return fmt.Errorf("%d bytes at %d differ", len(data), offset)
		}
		return nil
	})
}

func listChunks(array string) actor {
	return func(random *rand.Rand) error {
		row := soakChunk(random.IntN(soakChunks) / 8 * 8)
		entries, err := os.ReadDir(filepath.Join(array, "c", filepath.Dir(row.key("/"))))
		var got, want []string
		for _, entry := range entries {
			got = append(got, entry.Name())
		}
		for c := row; c < row+8; c++ {
			if !c.absent() {
				want = append(want, filepath.Base(c.key("/")))
			}
		}
		if err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("listed %q, want %q", got, want)
		}
		return err
	}
}

func (m *soakModel) replaceShards(random *rand.Rand) error {
	time.Sleep(200 * time.Millisecond)
	return m.replace(random.IntN(soakShards))
}

// writeChunks rewrites every nth chunk from first on as zarr-python does, and
// reads each back. It notes what it wrote.
func (m *soakModel) writeChunks(w *writableStore, first, n int) actor {
	return func(random *rand.Rand) error {
		c := soakChunk(random.IntN(soakChunks/n)*n + first)
		if c.absent() {
			return nil
		}
		path, generation := filepath.Join(w.dir, w.keyOf(c)), w.written[c]%(1<<generationBits-1)+1
		stored, partial := m.stored(c, generation), fmt.Sprintf("%s.%032x.partial", path, random.Uint64())
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := errors.Join(os.WriteFile(partial, stored, 0o644), os.Rename(partial, path)); err != nil {
			return err
		}
		w.written[c] = generation
		back, err := os.ReadFile(path)
		if err == nil && !bytes.Equal(back, stored) {
			return fmt.Errorf("chunk %s does not read back", c.key("/"))
		}
		return err
	}
}

// killReaders starts readers and ends them in the middle of a read.
func killReaders(path string) actor {
	return func(random *rand.Rand) error {
		reader := exec.Command("cat", path)
		if err := reader.Start(); err != nil {
			return err
		}
		time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
		err := reader.Process.Signal([]os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL}[random.IntN(3)])
		_ = reader.Wait() // only that it ends matters
		return err
	}
}

// signalReaders sends a harmless signal to every thread of this process.
func signalReaders(*rand.Rand) error {
	time.Sleep(20 * time.Millisecond)
	threads, err := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		var id int
		if _, err := fmt.Sscan(thread.Name(), &id); err == nil {
			_ = unix.Tgkill(os.Getpid(), id, syscall.SIGURG) // it may have ended
		}
	}
	return err
}

// pauseServers stops a zarrfs for a moment, as a scheduler may. A shell does it,
// because an mmap of the stopped mount freezes this whole process until it goes on.
func pauseServers(pids []int) actor {
	return func(random *rand.Rand) error {
		time.Sleep(time.Second)
		pid, seconds := fmt.Sprint(pids[random.IntN(len(pids))]), fmt.Sprintf("%.3f", random.Float64()/5)
		return exec.Command("sh", "-c", `kill -STOP "$0" && sleep "$1"; kill -CONT "$0"`, pid, seconds).Run()
	}
}
