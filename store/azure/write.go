package azure

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/internal/objects"
)

// writeIDHeader has an underscore, because Azure allows no hyphen in the name of metadata.
var writeIDHeader = "X-Ms-Meta-" + strings.ReplaceAll(objects.WriteIDName, "-", "_")

// Limits returns those of a block blob.
func (*container) Limits() objects.Limits {
	return objects.Limits{RequestSize: 4000 << 20, Parts: 50_000}
}

var _ objects.KeyChecker = (*container)(nil)

// CheckKey refuses the names that Azure changes without saying so. Its emulator keeps them.
func (*container) CheckKey(key string) error {
	switch {
	case strings.Contains(key, `\`):
		return errors.New(`a name in Azure can have no backslash, which it would turn into "/"; choose another name`)
	case strings.Contains(key+"/", "./"):
		return errors.New("a name in Azure cannot end with a dot, which it would drop; choose another name")
	}
	return nil
}

func (c *container) Stamp(ctx context.Context, key string) (objects.Stamp, error) {
	header, err := c.properties(ctx, key)
	return objects.Stamp{Tag: header.Get("ETag"), WriteID: header.Get(writeIDHeader)}, err
}

// conditions returns the headers that make a request depend on a version.
func conditions(w objects.Write) http.Header {
	switch {
	case w.Absent:
		return http.Header{"If-None-Match": {"*"}}
	case w.Tag != "":
		return http.Header{"If-Match": {w.Tag}}
	}
	return http.Header{}
}

// commitHeader returns the headers of the request that makes w visible.
func commitHeader(w objects.Write) http.Header {
	header := conditions(w)
	header.Set(writeIDHeader, w.ID)
	return header
}

// put sends a body with its checksum, which the server verifies.
func (c *container) put(ctx context.Context, call call) error {
	sum := md5.New()
	if _, err := io.Copy(sum, io.NewSectionReader(call.body, 0, call.body.Size())); err != nil {
		return err
	}
	call.method = http.MethodPut
	call.header.Set("Content-MD5", base64.StdEncoding.EncodeToString(sum.Sum(nil)))
	response, err := c.do(ctx, call) //nolint:bodyclose // Discard does
	if codeOf(err) == "BlobAlreadyExists" {
		return store.ErrConflict
	} else if err != nil {
		return err
	}
	objects.Discard(response)
	if response.StatusCode != http.StatusCreated {
		return objects.Transient(errors.New("the server did not confirm the write"))
	}
	return nil
}

func (c *container) Put(ctx context.Context, w objects.Write, body *io.SectionReader) error {
	header := commitHeader(w)
	header.Set("X-Ms-Blob-Type", "BlockBlob")
	return c.put(ctx, call{key: w.Key, header: header, body: body})
}

// Delete fails on a blob that has snapshots, since they would have to go with it.
func (c *container) Delete(ctx context.Context, w objects.Write) error {
	response, err := c.do(ctx, call{method: http.MethodDelete, key: w.Key, header: conditions(w)}) //nolint:bodyclose // Discard does
	if codeOf(err) == "DirectoryIsNotEmpty" {
		return nil // there is no blob, and the directory stays as a prefix with keys would
	} else if err != nil {
		return err
	}
	objects.Discard(response)
	return nil
}
