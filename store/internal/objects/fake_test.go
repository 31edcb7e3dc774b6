package objects

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/zarrfs/zarrfs/store/request"
)

// A habit is what a fake server makes of the conditions of one kind of request.
type habit int

const (
	enforces habit = iota
	ignores
	wantsBareTags
	refusesAllTags
	notImplemented
)

type fakeObject struct {
	Stamp
	data []byte
}

// fakeServer is a bucket in memory.
type fakeServer struct {
	habits [requestKinds]habit
	limits Limits
	// before, unless nil, runs ahead of each request, and may fail it.
	before func(request, key string) error
	pages  [][]Item

	mu        sync.Mutex
	objects   map[string]fakeObject
	writes    int
	uploads   int // those that are open
	partSizes map[int]int64
}

func (f *fakeServer) dir(options request.Options) *Dir {
	f.objects, f.partSizes = map[string]fakeObject{}, map[int]int64{}
	return NewSession(options).NewBucket(f, "s3://bucket", "fake").Dir("")
}

func (f *fakeServer) intercept(request, key string) error {
	if f.before == nil {
		return nil
	}
	return f.before(request, key)
}

func (f *fakeServer) Limits() Limits {
	if f.limits == (Limits{}) {
		return Limits{RequestSize: 5 << 30, Parts: 10_000}
	}
	return f.limits
}

func (f *fakeServer) object(key string) (fakeObject, error) {
	if err := f.intercept("get", key); err != nil {
		return fakeObject{}, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	object, ok := f.objects[key]
	if !ok {
		return object, &StatusError{Status: http.StatusNotFound, Missing: true}
	}
	return object, nil
}

func (f *fakeServer) Get(_ context.Context, key, _, _ string) (*Response, error) {
	object, err := f.object(key)
	if err != nil {
		return nil, err
	}
	header := http.Header{"Content-Range": {fmt.Sprintf("bytes 0-0/%d", len(object.data))}}
	body := io.NopCloser(strings.NewReader(string(object.data[:1])))
	return &Response{Response: &http.Response{StatusCode: http.StatusPartialContent, Header: header, ContentLength: 1, Body: body}, Tag: object.Tag}, nil
}

func (f *fakeServer) Stamp(_ context.Context, key string) (Stamp, error) {
	object, err := f.object(key)
	return object.Stamp, err
}

func (f *fakeServer) List(_ context.Context, _, token string, _ int) (Page, error) {
	page := Page{Items: f.pages[len(token)]}
	if len(token)+1 < len(f.pages) {
		page.Next = token + "."
	}
	return page, nil
}

// change applies a write, which is a delete if data is nil.
func (f *fakeServer) change(kind requestKind, w Write, data []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	current, exists := f.objects[w.Key]
	habit := f.habits[kind]
	if habit == wantsBareTags {
		current.Tag = strings.Trim(current.Tag, `"`)
	}
	switch {
	case habit == ignores:
	case habit == notImplemented && w.conditional():
		return &StatusError{Status: http.StatusNotImplemented}
	case w.Absent && exists, w.Tag != "" && (w.Tag != current.Tag || habit == refusesAllTags):
		return &StatusError{Status: http.StatusPreconditionFailed}
	}
	f.writes++
	f.objects[w.Key] = fakeObject{Stamp{fmt.Sprintf(`"%d"`, f.writes), w.ID}, data}
	if data == nil {
		delete(f.objects, w.Key)
	}
	return nil
}

func (f *fakeServer) Put(_ context.Context, w Write, body *io.SectionReader) error {
	if err := f.intercept("put", w.Key); err != nil {
		return err
	}
	data, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	return f.change(putRequest, w, data)
}

func (f *fakeServer) Delete(_ context.Context, w Write) error { return f.change(deleteRequest, w, nil) }

func (f *fakeServer) Begin(_ context.Context, w Write) (Upload, error) {
	f.uploads++
	return &fakeUpload{server: f, write: w}, nil
}

type fakeUpload struct {
	server *fakeServer
	write  Write
	data   []byte
}

func (*fakeUpload) Width() int { return 1 }

func (u *fakeUpload) Send(_ context.Context, part Part) error {
	data, err := io.ReadAll(part.Body)
	u.data = append(u.data[:part.Offset], data...)
	u.server.partSizes[part.Number] = part.Body.Size()
	return err
}

func (u *fakeUpload) Finish(ctx context.Context, last Part) error {
	if err := u.server.intercept("finish", u.write.Key); err != nil {
		return err
	}
	if err := u.Send(ctx, last); err != nil {
		return err
	}
	if err := u.server.change(uploadRequest, u.write, u.data); err != nil {
		return err
	}
	u.server.uploads--
	return nil
}

func (u *fakeUpload) Abort(context.Context) error {
	u.server.uploads--
	return nil
}
