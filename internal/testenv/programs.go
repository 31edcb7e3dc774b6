// Package testenv gives tests the corpus and the real clients and servers that
// scripts/setup installs.
package testenv

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// root is found at the start, before a test can change the working directory.
var root = findRoot()

// findRoot looks for go.mod from the working directory upwards. The path of this
// source file would not do, since -trimpath removes it.
func findRoot() string {
	dir, _ := os.Getwd() // without one, nothing is found
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// Root returns the top of the checkout.
func Root() string { return root }

// Lacking skips a test that cannot run on this machine. In CI it fails.
func Lacking(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("missing %s; scripts/setup installs it", what)
	}
	t.Skipf("missing %s; scripts/setup installs it", what)
}

// NeedFUSE skips a test where this user cannot mount.
func NeedFUSE(t testing.TB) {
	t.Helper()
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err != nil {
		Lacking(t, "access to /dev/fuse")
	}
	device.Close()
	if os.Geteuid() != 0 {
		Program(t, "fusermount3")
	}
}

// NeedNetworkNamespace skips a test where this user cannot cut a program off from the network.
func NeedNetworkNamespace(t testing.TB) {
	t.Helper()
	if exec.Command("unshare", "--net", "true").Run() != nil && exec.Command("unshare", "--net", "--map-root-user", "true").Run() != nil {
		Lacking(t, "the right to make a network namespace")
	}
}

// environment returns the folder of one of scripts/setup's conda environments.
func environment(name string) string {
	if tools := os.Getenv("ZARRFS_TOOLS"); tools != "" {
		return filepath.Join(tools, name)
	}
	caches, _ := os.UserCacheDir() // without one, nothing is found there
	return filepath.Join(caches, "zarrfs-test", name)
}

// ToolPath returns where the "tools" environment has a program, if it does.
func ToolPath(name string) string { return filepath.Join(environment("tools"), "bin", name) }

// Program returns the path of a program that scripts/setup installed, or from PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{ToolPath(name), filepath.Join(environment("go"), name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Lacking(t, name)
	return ""
}

// Node returns the path of Node.js, which scripts/setup installs if PATH has none.
func Node(t testing.TB) string {
	t.Helper()
	if path, err := exec.LookPath(filepath.Join(environment("node"), "bin", "node")); err == nil {
		return path
	}
	return Program(t, "node")
}

// Unpacked returns the folder of a set of Debian or npm packages that scripts/setup unpacked.
func Unpacked(t testing.TB, name string) string {
	t.Helper()
	if _, err := os.Stat(filepath.Join(environment(name), ".specs")); err != nil {
		Lacking(t, "the unpacked packages of "+name)
	}
	return environment(name)
}

// PythonPath returns where the interpreter of an environment is, if it is
// installed: "readers" (zarr-python 3, xarray, netCDF4, h5py, tifffile),
// "tensorstore", "engines" (Ray, Spark) or "zarr2" (Debian's).
func PythonPath(name string) string {
	if name == "zarr2" {
		return "/usr/bin/python3"
	}
	return filepath.Join(environment(name), "bin", "python")
}

// Python is [PythonPath] for a test that needs the environment.
func Python(t testing.TB, name string) string {
	t.Helper()
	probe := PythonPath(name)
	if name == "zarr2" {
		probe = "/usr/lib/python3/dist-packages/zarr"
	}
	if _, err := os.Stat(probe); err != nil {
		Lacking(t, "the Python environment "+name)
	}
	return PythonPath(name)
}

// Run runs a program to success and returns its standard output.
func Run(t testing.TB, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s%s", program, args, err, stdout, &stderr)
	}
	return string(stdout)
}
