package main

import (
	"archive/zip"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

func chunkWorkloads() []workload {
	return []workload{
		{name: "chunks-large", peer: "TensorStore", target: 1.15, prepare: func(r *rig) (ours, theirs trial) {
			source := r.volume("large", "zstd")
			return r.throughZarrfs(source, r.readWithTensorStore), directly(source, r.readWithTensorStore)
		}},
		{name: "chunks-small", peer: "squashfuse", target: 0.75, prepare: func(r *rig) (ours, theirs trial) {
			return r.throughZarrfs(r.volume("small", "zstd"), r.readWithTensorStore), r.throughSquashfuse
		}},
		{name: "zip-open", peer: "fuse-zip", target: 0.2, memoryTarget: 0.35, prepare: func(r *rig) (ours, theirs trial) {
			archive := r.made("many.zip", r.writeArchive)
			return r.openArchive(r.zarrfs(), "mount", "--foreground", archive, r.mountPoint()),
				r.openArchive("fuse-zip", "-r", "-f", archive, r.mountPoint())
		}},
	}
}

func (r *rig) readWithTensorStore(root string, verify bool) sample {
	return r.client("tensorstore", verify, "read_tensorstore", root+"/a")
}

// smallChunkFiles returns the volume's small chunks as a plain file each.
func (r *rig) smallChunkFiles() string {
	return r.made("small-files.zarr", func(path string) {
		r.run(r.zarrfs(), "run", r.volume("small", "zstd"), r.mountPoint(), "--", "cp", "-r", r.mountPoint(), path)
	})
}

func (r *rig) throughSquashfuse(verify bool) sample {
	image := r.made("small.squashfs", func(path string) {
		// The chunks are compressed already, and this is the faster for the peer.
		r.run("mksquashfs", r.smallChunkFiles(), path, "-noD", "-noF", "-quiet", "-no-progress")
	})
	return r.mounted(func(dir string) sample { return r.readWithTensorStore(dir, verify) }, "squashfuse", "-f", image, r.mountPoint())
}

func (r *rig) writeArchive(path string) {
	file, err := os.Create(path)
	r.check(err)
	archive := zip.NewWriter(file)
	add := func(name, content string) {
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
		r.check(err)
		_, err = entry.Write([]byte(content))
		r.check(err)
	}
	add("zarr.json", `{"zarr_format": 3, "node_type": "group"}`)
	for i := range 200_000 * r.scale {
		add(fmt.Sprintf("a/c/%d/%d/%d", i/10_000, i/100%100, i%100), fmt.Sprintf("%064d", i))
	}
	r.check(errors.Join(archive.Close(), file.Close()))
}

// openArchive times starting a program, its mount, and each reader reading one entry.
func (r *rig) openArchive(program string, args ...string) trial {
	return func(bool) sample {
		start := time.Now()
		return r.mounted(func(dir string) sample {
			contents := make([][]byte, r.readers)
			r.together(func(number int) (err error) {
				contents[number], err = os.ReadFile(fmt.Sprintf("%s/a/c/12/%d/56", dir, number%100))
				return err
			})
			return sample{Seconds: time.Since(start).Seconds(), Digest: string(slices.Concat(contents...))}
		}, program, args...)
	}
}
