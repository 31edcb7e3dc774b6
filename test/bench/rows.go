package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

func rowWorkloads() []workload {
	return []workload{
		{name: "rows", peer: "TensorStore", target: 1.2, oneProcess: true, prepare: func(r *rig) (ours, theirs trial) {
			source := r.volume("large", "zstd")
			return directly(source, r.readRows), directly(source, r.readWithTensorStore)
		}},
		{name: "ray", peer: "zarr-python 3", target: 0.5, oneProcess: true, prepare: func(r *rig) (ours, theirs trial) {
			source := r.volume("large", "zstd")
			job := func(task string) trial {
				return func(verify bool) sample { return r.rowClient(verify, task, source) }
			}
			return job("ray_zarrfs"), job("ray_plain")
		}},
	}
}

// readRows takes the stream from a pipe, as its users do.
func (r *rig) readRows(source string, verify bool) sample {
	command, start := r.command(r.zarrfs(), "rows", source), time.Now()
	stream, err := command.StdoutPipe()
	r.check(err)
	r.check(command.Start())
	_, err = io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{stream}, make([]byte, 1<<20))
	r.check(err)
	if err := command.Wait(); err != nil {
		r.check(fmt.Errorf("%s: %w", command, err))
	}
	result := sample{Seconds: time.Since(start).Seconds(), memory: command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10}
	if verify {
		result.Digest = r.rowClient(true, "stream", source).Digest
	}
	return result
}

// rowClient runs a task of engines.py, kept to loopback as in the tests.
func (r *rig) rowClient(verify bool, task, source string) (result sample) {
	root := testenv.Root()
	output, _ := r.run("env", "ZARRFS_BINARY="+r.zarrfs(), testenv.PythonPath("engines"), filepath.Join(root, "python", "tests", "loopback.py"),
		filepath.Join(root, "test", "bench", "engines.py"), task, strconv.FormatBool(verify), source)
	r.check(json.Unmarshal(output[bytes.LastIndexByte(output, '{'):], &result))
	return result
}
