//go:build integration

package release_test

import (
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// mountsAStore checks an installed zarrfs, from outside the checkout.
func mountsAStore(t *testing.T, program string) {
	t.Helper()
	dir := e2e.MountPoint(t)
	command := e2e.Command(t, program, "run", e2e.SampleStore(t), dir, "--", "head", "-c", "3", dir+"/a/c/1")
	command.Dir = t.TempDir()
	if r := e2e.Finish(t, command); r.Status != 0 || r.Stdout != "bbb" {
		t.Errorf("%+v", r)
	}
}

func wantNotices(t *testing.T, path string) {
	t.Helper()
	e2e.WantText(t, string(e2e.ReadFile(t, path)), "==== Go go1.", "github.com/hanwen/go-fuse/v2@", "aws-sdk-go-v2@", "NOTICE.txt ====", "Apache License")
}

func TestPackages(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"nfpm", "dpkg", "rpm", "man", "zsh"} {
		testenv.Program(t, program)
	}
	python, dist := testenv.Python(t, "engines"), t.TempDir()
	e2e.Output(e2e.WithEnv(t, "VERSION=1.2.3"), filepath.Join(testenv.Root(), "scripts/package"), dist, runtime.GOARCH)
	built := func(extension string) string {
		matches, _ := filepath.Glob(dist + "/*1.2.3*" + extension)
		if len(matches) != 1 {
			t.Fatalf("want one %s, got %q", extension, matches)
		}
		return matches[0]
	}

	t.Run("binary", func(t *testing.T) {
		file, err := elf.Open(dist + "/zarrfs-linux-" + runtime.GOARCH)
		testenv.Check(t, err)
		defer file.Close()
		if file.Section(".interp") != nil {
			t.Error("it is not static")
		}
		wantNotices(t, dist+"/zarrfs-linux-"+runtime.GOARCH+".NOTICES.txt")
	})
	t.Run("deb", func(t *testing.T) { testDeb(t, built(".deb")) })
	t.Run("rpm", func(t *testing.T) {
		e2e.WantText(t, e2e.Output(t, "rpm", "--query", "--list", "--package", built(".rpm")), "/usr/bin/zarrfs\n", "mount.fuse.zarrfs",
			"system/zarrfs@.service", "man1/zarrfs.1.gz", "completions/zarrfs", "site-functions/_zarrfs", "licenses/zarrfs/NOTICES.txt")
	})
	t.Run("wheel", func(t *testing.T) {
		environment := t.TempDir()
		e2e.WantText(t, built(".whl"), "-py3-none-manylinux_2_17_"+map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH])
		e2e.Output(t, python, "-m", "venv", "--system-site-packages", environment) // for NumPy and pyarrow
		e2e.Output(t, environment+"/bin/pip", "install", "--quiet", "--no-index", "--no-deps", "--disable-pip-version-check", built(".whl"))
		mountsAStore(t, environment+"/bin/zarrfs")
		e2e.WantText(t, e2e.Output(t, environment+"/bin/zarrfs", "--version"), "1.2.3")
		if markers, _ := filepath.Glob(environment + "/lib/*/site-packages/zarrfs/py.typed"); len(markers) == 0 {
			t.Error("the package is not marked as typed")
		}
		wantNotices(t, testenv.Must(filepath.Glob(environment + "/lib/*/site-packages/zarrfs/bin"))[0]+"/NOTICES.txt")
		script := e2e.Command(t, environment+"/bin/python", "-I", "-c",
			"import sys, zarrfs\nwith zarrfs.mount(sys.argv[1]) as path: print(open(f'{path}/a/c/2').read(3))", e2e.SampleStore(t))
		if r := e2e.Finish(t, script); r.Stdout != "ccc\n" {
			t.Errorf("%+v", r)
		}
	})
}

// testDeb installs onto overlays, in a mount namespace, so the machine stays as it is.
func testDeb(t *testing.T, deb string) {
	e2e.NeedRoot(t)
	command := e2e.Command(t, "bash", "-e", "-c", `
		mount -t tmpfs scratch "$3"
		for dir in /usr /var/lib/dpkg /var/log /var/cache; do
			mkdir -p "$3$dir/upper" "$3$dir/work"
			mount -t overlay -o "lowerdir=$dir,upperdir=$3$dir/upper,workdir=$3$dir/work" overlay $dir
		done
		dpkg --install --no-triggers --path-include '/usr/share/*' "$0"
		zarrfs --version
		grep -m 1 go-fuse /usr/share/doc/zarrfs/copyright
		mount -t fuse.zarrfs -o view=chunks "$1" "$2"; trap 'umount "$2"' EXIT
		head -c 3 "$2/a/c/0"; echo
		mkdir "$3/store" "$3/mnt"; zarrfs mount --rw --shards 4 "$3/store" "$3/mnt"
		mkdir "$3/mnt/a"; echo "$4" > "$3/mnt/a/zarr.json"; mkdir -p "$3/mnt/a/c"; echo staged > "$3/mnt/a/c/1"
		# This is how systemd unmounts. Without -c, util-linux does not learn the subtype, and finds no helper.
		umount -c "$3/mnt" || { zarrfs unmount "$3/mnt"; false; }; grep -q staged "$3/store/a/c/0"
		MANWIDTH=200 man zarrfs | grep -e 'zarrfs convert' -e --view
		zsh -n /usr/share/zsh/vendor-completions/_zarrfs
		. /usr/share/bash-completion/completions/zarrfs
		COMP_WORDS=(zarrfs mount --vi) COMP_CWORD=2; _zarrfs zarrfs --vi; echo "completes to ${COMPREPLY[*]}."
		cat /usr/lib/systemd/system/zarrfs@.service`, deb, e2e.SampleStore(t), e2e.MountPoint(t), t.TempDir(), e2e.PlainArray(8))
	command.Dir, command.Env = "/", append(command.Env, "PATH=/usr/sbin:/usr/bin:/sbin:/bin")
	command.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	r := e2e.Finish(t, command)
	e2e.WantExit(t, r, 0)
	e2e.WantText(t, r.Stdout, "zarrfs version 1.2.3", "\naaa\n", "zarrfs convert", "--view VIEW", "completes to --view.", "Type=notify")
}

func TestGoInstallFromAClone(t *testing.T) {
	t.Parallel()
	git := testenv.Program(t, "git")
	if _, err := os.Stat(filepath.Join(testenv.Root(), ".git")); err != nil {
		testenv.Lacking(t, "a git checkout")
	}
	clone, bin := t.TempDir(), t.TempDir()
	e2e.Output(t, git, "clone", "--quiet", "--depth", "1", "file://"+testenv.Root(), clone)
	// With the flags of scripts/package, the compiler's cache serves both.
	install := e2e.Command(t, "go", "install", "-trimpath", "./cmd/zarrfs")
	install.Dir, install.Env = clone, append(install.Env, "GOBIN="+bin, "CGO_ENABLED=0", "GOPROXY=off")
	e2e.WantExit(t, e2e.Finish(t, install), 0)
	mountsAStore(t, bin+"/zarrfs")
	commit := e2e.Output(t, git, "-C", clone, "rev-parse", "HEAD")
	e2e.WantText(t, e2e.Output(t, bin+"/zarrfs", "--version"), "(commit "+commit[:12]+")")
}
