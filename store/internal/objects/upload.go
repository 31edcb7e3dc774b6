package objects

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/sys/spill"
	"github.com/zarrfs/zarrfs/store"
)

// abortTime bounds the wait of a caller who has already failed or given up.
const abortTime = 3 * time.Second

// A Part is a piece of an object. Numbers start at 1.
type Part struct {
	Number int
	Offset int64
	Body   *io.SectionReader
}

// An Upload is an object that is being sent in parts. Each call may be retried.
type Upload interface {
	// Width is how many calls of Send may run at once.
	Width() int
	Send(ctx context.Context, part Part) error
	// Finish sends the last part and makes the object visible.
	Finish(ctx context.Context, last Part) error
	Abort(ctx context.Context) error
}

// A stream cuts what is written to it into parts, and sends each while the
// next one fills. An object of one part takes a single put. So does an object
// of any size whose condition the server would ignore in an upload of parts.
type stream struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	bucket *Bucket
	client WriteClient
	write  Write

	expected int64 // the size of the object, or zero if it is unknown
	onePut   bool  // the first part takes the whole object

	// These describe the part that is filling.
	number  int
	offset  int64
	filling *spill.Buffer

	upload  Upload // nil before the second part and after success
	sending errgroup.Group
}

func newStream(ctx context.Context, bucket *Bucket, client WriteClient, w Write) *stream {
	s := &stream{bucket: bucket, client: client, write: w, number: 1, filling: bucket.session.newBody(0)}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	return s
}

// newBody returns a buffer for the body of one request, which may have to be sent
// again. A body above [minPartSize] goes to a temporary file.
func (s *Session) newBody(expected int64) *spill.Buffer {
	return &spill.Buffer{Limit: minPartSize, Expected: expected, NewFile: func(int64) (spill.File, error) {
		if s.NewTempFile != nil {
			return s.NewTempFile()
		}
		return spill.CreateFile("")
	}}
}

// ExpectSize implements [store.SizeExpecter].
func (s *stream) ExpectSize(size int64) {
	if s.number == 1 && s.filling.Size() == 0 {
		s.expected = max(s.expected, size)
	}
}

func (s *stream) partSize() int64 {
	limits := s.client.Limits()
	if s.onePut {
		return limits.RequestSize
	}
	return limits.partSize(s.number, s.expected)
}

func (s *stream) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) && s.ctx.Err() == nil {
		var err error
		if n := int(min(s.partSize()-s.filling.Size(), int64(len(p)-written))); n == 0 {
			err = s.makeRoom()
		} else if _, err = s.filling.Write(p[written : written+n]); err == nil {
			written += n
		} else {
			err = fmt.Errorf("%s: keeping the upload in a temporary file: %w", s.bucket.url(s.write.Key), err)
		}
		if err != nil {
			s.cancel(s.bucket.count(s.ctx, err))
		}
	}
	return written, context.Cause(s.ctx)
}

// makeRoom is called when a part is full and more is to be written.
func (s *stream) makeRoom() error {
	limits, url := s.client.Limits(), s.bucket.url(s.write.Key)
	if s.number == limits.Parts {
		return fmt.Errorf("%s is %w for the %d parts that an object may have", url, store.ErrTooLarge, limits.Parts)
	}
	if s.upload == nil && !s.onePut {
		if err := s.begin(); err != nil {
			return err
		}
	}
	if !s.onePut {
		s.sendPart()
	} else if s.filling.Size() == limits.RequestSize || s.expected > limits.RequestSize {
		return fmt.Errorf("%s is %w: this server checks a condition only on an object that is sent in one request, of at most %s; use smaller shards",
			url, store.ErrTooLarge, humanize.IBytes(uint64(limits.RequestSize)))
	}
	return nil
}

// begin starts an upload of parts, or decides on one put instead.
func (s *stream) begin() (err error) {
	b := s.bucket
	if s.write.conditional() {
		uploads, err := b.supportFor(s.ctx, uploadRequest, s.write.Key)
		if err != nil {
			return err
		}
		if !uploads.enforced {
			puts, err := b.supportFor(s.ctx, putRequest, s.write.Key)
			if err != nil {
				return err
			}
			if puts.enforced {
				s.onePut = true
				return nil
			}
		}
	}
	if s.upload, err = b.beginUpload(s.ctx, s.write, b.knownSupport(uploadRequest)); err != nil {
		return err
	}
	s.sending.SetLimit(s.upload.Width())
	return nil
}

// sendPart starts sending the full part. A failure cancels the stream.
func (s *stream) sendPart() {
	number, offset, full := s.number, s.offset, s.filling
	s.sending.Go(func() error {
		defer full.Close()
		err := parallel.Safely(func() error {
			return s.bucket.retry(s.ctx, s.write.Key, func() error {
				return asConflict(s.write, s.upload.Send(s.ctx, Part{number, offset, full.Reader()}))
			})
		})
		if err != nil {
			s.cancel(s.bucket.count(s.ctx, err))
		}
		return nil
	})
	s.number++
	s.offset += full.Size()
	s.filling = s.bucket.session.newBody(minPartSize)
}

func (s *stream) finish() error {
	_ = s.sending.Wait() // failures are the cause of s.ctx
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	b := s.bucket
	if s.upload == nil {
		puts := b.knownSupport(putRequest)
		return b.commit(s.ctx, s.write, puts.needsCheck(s.write), func() error {
			return s.client.Put(s.ctx, puts.adapt(s.write), s.filling.Reader())
		})
	}
	err := b.commit(s.ctx, s.write, b.knownSupport(uploadRequest).needsCheck(s.write), func() error {
		return finishUpload(s.ctx, s.write, s.upload, Part{s.number, s.offset, s.filling.Reader()})
	})
	if err == nil {
		s.upload = nil
	} else if StatusOf(err).Status == http.StatusConflict {
		return fmt.Errorf("%w: %w", errUploadRaced, err)
	}
	return err
}

// close frees what the stream holds, here and on the server.
func (s *stream) close() {
	s.cancel(nil)
	_ = s.sending.Wait()  // failures are the cause of s.ctx
	_ = s.filling.Close() // nothing in it is needed any more
	if s.upload != nil {
		s.bucket.abortUpload(s.ctx, s.write.Key, s.upload)
	}
}

func (b *Bucket) beginUpload(ctx context.Context, w Write, uploads support) (upload Upload, err error) {
	err = b.retry(ctx, w.Key, func() (err error) {
		upload, err = b.writer.Begin(ctx, uploads.adapt(w))
		return asConflict(w, err)
	})
	return upload, err
}

// errUploadRaced is a 409 on completing an upload. Another request for the key
// came in between, and only a new upload can succeed. The parts are gone from
// here by then, so it is for the caller to write again, as after any conflict.
var errUploadRaced = fmt.Errorf("%w while it was being uploaded", store.ErrConflict)

// finishUpload gives up on a conditional upload at its first 409, as AWS asks.
// One without a condition may yet succeed when the other request is over.
func finishUpload(ctx context.Context, w Write, upload Upload, last Part) error {
	err := upload.Finish(ctx, last)
	if w.conditional() && StatusOf(err).Status == http.StatusConflict {
		return errUploadRaced
	}
	return err
}

// abortUpload frees the parts of an unfinished upload, which would be billed for.
func (b *Bucket) abortUpload(ctx context.Context, key string, upload Upload) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(b.session.Timeout, abortTime))
	defer cancel()
	if err := b.retry(ctx, key, func() error { return upload.Abort(ctx) }); err != nil {
		b.session.Log.Warn("an unfinished upload is left on the server", "url", b.url(key), "error", err)
	}
}
