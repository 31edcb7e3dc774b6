package s3

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"sync"

	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/zarrfs/zarrfs/store/internal/objects"
)

func ifNoneMatch(w objects.Write) *string {
	if w.Absent {
		return new("*")
	}
	return nil
}

// contentMD5 returns the checksum of body without moving its position.
func contentMD5(body *io.SectionReader) (*string, error) {
	sum := md5.New()
	if _, err := io.Copy(sum, io.NewSectionReader(body, 0, body.Size())); err != nil {
		return nil, err
	}
	return new(base64.StdEncoding.EncodeToString(sum.Sum(nil))), nil
}

// Limits returns AWS's limits, which are also Ceph's defaults.
func (*bucket) Limits() objects.Limits { return objects.Limits{RequestSize: 5 << 30, Parts: 10_000} }

// Stamp gets one byte of the object. A HEAD request would not do, because its 404 has
// no body to tell a missing key from a missing bucket.
func (b *bucket) Stamp(ctx context.Context, key string) (objects.Stamp, error) {
	response, err := b.Get(ctx, key, "bytes=0-0", "")
	if objects.StatusOf(err).Status == http.StatusRequestedRangeNotSatisfiable {
		response, err = b.Get(ctx, key, "", "")
	}
	if err != nil {
		return objects.Stamp{}, err
	}
	objects.Discard(response.Response)
	return objects.Stamp{Tag: response.Tag, WriteID: response.Header.Get("X-Amz-Meta-" + objects.WriteIDName)}, nil
}

func (b *bucket) Put(ctx context.Context, w objects.Write, body *io.SectionReader) error {
	sum, err := contentMD5(body)
	if err != nil {
		return err
	}
	_, err = call(ctx, b, b.api.PutObject, &awss3.PutObjectInput{
		Bucket: b.name, Key: &w.Key, IfMatch: optional(w.Tag), IfNoneMatch: ifNoneMatch(w),
		Metadata: map[string]string{objects.WriteIDName: w.ID},
		Body:     body, ContentMD5: sum,
	})
	return err
}

func (b *bucket) Delete(ctx context.Context, w objects.Write) error {
	_, err := call(ctx, b, b.api.DeleteObject, &awss3.DeleteObjectInput{Bucket: b.name, Key: &w.Key, IfMatch: optional(w.Tag)})
	return err
}

func (b *bucket) Begin(ctx context.Context, w objects.Write) (objects.Upload, error) {
	output, err := call(ctx, b, b.api.CreateMultipartUpload, &awss3.CreateMultipartUploadInput{
		Bucket: b.name, Key: &w.Key, Metadata: map[string]string{objects.WriteIDName: w.ID},
	})
	if err != nil {
		return nil, err
	}
	return &multipart{bucket: b, write: w, id: output.UploadId}, nil
}

type multipart struct {
	*bucket
	write objects.Write
	id    *string

	mu    sync.Mutex
	parts []types.CompletedPart // by number, from 1
}

func (*multipart) Width() int { return 3 }

func (m *multipart) Send(ctx context.Context, part objects.Part) error {
	sum, err := contentMD5(part.Body)
	if err != nil {
		return err
	}
	number := new(int32(part.Number))
	output, err := call(ctx, m.bucket, m.api.UploadPart, &awss3.UploadPartInput{
		Bucket: m.name, Key: &m.write.Key, UploadId: m.id, PartNumber: number,
		Body: part.Body, ContentMD5: sum,
	})
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.parts = append(m.parts, make([]types.CompletedPart, max(part.Number-len(m.parts), 0))...)
	m.parts[part.Number-1] = types.CompletedPart{PartNumber: number, ETag: output.ETag}
	return nil
}

func (m *multipart) Finish(ctx context.Context, last objects.Part) error {
	if len(m.parts) < last.Number {
		if err := m.Send(ctx, last); err != nil {
			return err
		}
	}
	output, err := call(ctx, m.bucket, m.api.CompleteMultipartUpload, &awss3.CompleteMultipartUploadInput{
		Bucket: m.name, Key: &m.write.Key, UploadId: m.id, IfMatch: optional(m.write.Tag), IfNoneMatch: ifNoneMatch(m.write),
		MultipartUpload: &types.CompletedMultipartUpload{Parts: m.parts},
	})
	if err == nil && output.ETag == nil {
		return objects.Transient(errors.New("the server did not confirm the upload"))
	}
	return err
}

func (m *multipart) Abort(ctx context.Context) error {
	_, err := call(ctx, m.bucket, m.api.AbortMultipartUpload, &awss3.AbortMultipartUploadInput{Bucket: m.name, Key: &m.write.Key, UploadId: m.id})
	if objects.StatusOf(err).Status == http.StatusNotFound {
		return nil
	}
	return err
}
