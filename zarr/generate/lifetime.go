package generate

import (
	"context"
	"errors"
	"sync"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
)

// A lifetime keeps an array's function from running during or after its close hook.
type lifetime struct {
	ctx    context.Context
	cancel context.CancelFunc
	hook   func() error

	mu    sync.Mutex // held to start a call and to cancel, so that no call starts afterwards
	calls sync.WaitGroup
}

func newLifetime(hook func() error) *lifetime {
	l := &lifetime{hook: hook}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l
}

func (l *lifetime) call(ctx context.Context, do func(context.Context) error) error {
	l.mu.Lock()
	if l.ctx.Err() != nil {
		l.mu.Unlock()
		return errors.New("the array has been closed")
	}
	l.calls.Add(1)
	l.mu.Unlock()
	defer l.calls.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	return do(ctx)
}

// end cancels the calls in progress, waits for them and runs the hook. It is called once.
func (l *lifetime) end() error {
	l.mu.Lock()
	l.cancel()
	l.mu.Unlock()
	l.calls.Wait()
	if l.hook == nil {
		return nil
	}
	return parallel.Safely(l.hook)
}
