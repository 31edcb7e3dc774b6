package mount

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/mountpoint"
	"github.com/zarrfs/zarrfs/internal/sys/owner"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
)

// Only a writable mount has these controls. A resolution may follow syncControl.
const (
	journalControl = "journal"
	syncControl    = "sync."
	// Between these two, staged changes do not keep the mount busy.
	beginUnmountControl = "unmount.begin"
	endUnmountControl   = "unmount.end"
)

// unmountWindow is when an unmount ends by itself, in case its process was killed.
const unmountWindow = 30 * time.Second

// A syncResult is the answer to syncControl.
type syncResult struct {
	Error         string
	OnlyConflicts bool
}

// action makes a control of something that has no answer.
func action(do func()) func(context.Context) (string, error) {
	return func(context.Context) (string, error) {
		do()
		return "", nil
	}
}

func (m *Mount) addWriteControls(controls map[string]func(context.Context) (string, error)) {
	root := m.writable
	var endUnmount atomic.Pointer[func()]
	controls[beginUnmountControl] = action(func() {
		resume := sync.OnceFunc(m.busy.suspend())
		endUnmount.Store(&resume)
		time.AfterFunc(unmountWindow, resume)
	})
	controls[endUnmountControl] = action(func() {
		if resume := endUnmount.Swap(nil); resume != nil {
			(*resume)()
		}
	})
	controls[journalControl] = constant(root.Journal())
	for _, resolution := range []vfs.Resolution{vfs.Unresolved, vfs.KeepStore, vfs.KeepStaged} {
		controls[syncControl+string(resolution)] = func(ctx context.Context) (string, error) {
			var answer syncResult
			if err := root.Publish(ctx, resolution); err != nil {
				answer = syncResult{fmt.Sprintf("%.8000s", err), errors.As(err, new(vfs.Conflicts))}
			}
			text, err := json.Marshal(answer)
			return string(text), err
		}
	}
}

// Sync returns once all that was written to the mount at dir is in its store.
// Keep is "store" or "staged" to say which side of each conflict is to last, or
// else empty.
func Sync(ctx context.Context, dir, keep string) error {
	dir, err := findMount(dir)
	if err != nil {
		return err
	}
	if _, err := ask(ctx, dir, journalControl); errors.Is(err, syscall.ENODATA) {
		return nil // it is read-only
	}
	answer, err := askToSync(ctx, dir, keep)
	if err == nil && answer.Error != "" {
		err = errors.New(answer.Error)
	}
	return err
}

func askToSync(ctx context.Context, dir, keep string) (answer syncResult, err error) {
	text, err := ask(ctx, dir, syncControl+keep)
	if err != nil {
		return answer, err
	}
	return answer, json.Unmarshal([]byte(text), &answer)
}

// unmountWritable leaves the mount in place if its store fails, unless force is
// set, so that it can be tried again.
func unmountWritable(ctx context.Context, dir, journalDir string, pid int, force bool) error {
	answer, err := askToSync(ctx, dir, "")
	switch {
	case err != nil && !force:
		return err
	case answer.Error != "" && !answer.OnlyConflicts && !force:
		return fmt.Errorf("%s\n%s stays mounted: mend the cause and try again, or leave the journal to the next writable mount and %w",
			answer.Error, dir, mountpoint.ErrNeedsForce)
	}
	// What is still staged has been accepted, or is awaited below. A mount that does
	// not know these controls does not keep itself busy either.
	_, _ = ask(ctx, dir, beginUnmountControl)
	if err := endMount(dir, pid, true, force); err != nil {
		_, _ = ask(ctx, dir, endUnmountControl)
		return err
	}
	if !awaitJournal(ctx, journalDir, pid) {
		return errors.New(cmp.Or(answer.Error, "changes are still staged in "+journalDir+"; the mount's log says why, and the next writable mount replays them"))
	}
	return nil
}

// awaitJournal reports whether the process of an ended mount stores all that
// came after the last sync.
func awaitJournal(ctx context.Context, dir string, pid int) bool {
	for began := time.Now(); ctx.Err() == nil; time.Sleep(max(time.Since(began)/10, time.Millisecond)) {
		switch found, exists := journal.Inspect(dir); {
		case !exists || found.Source == "" && found.Err == nil: // its log is deleted first
			awaitExit(pid, time.Minute) // it has yet to clear its folders away, which is slow on a busy disk
			return true
		// The mount may live on in another namespace.
		case found.State == owner.Dead || found.Err != nil || len(found.Keys) == 0 && time.Since(began) > controlTimeout:
			return len(found.Keys) == 0 && found.Err == nil
		}
	}
	return false
}
