package azure

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/store/internal/objects"
)

// maxListing bounds a page, which has 5,000 blobs at most, with 8 KiB of metadata each.
const maxListing = 64 << 20

// listing is the answer to List Blobs.
type listing struct {
	XMLName  xml.Name `xml:"EnumerationResults"`
	Contents *struct {
		Blobs    []listedBlob `xml:"Blob"`
		Prefixes []listedName `xml:"BlobPrefix>Name"`
	} `xml:"Blobs"`
	NextMarker string
}

type listedBlob struct {
	Name         listedName
	Size         int64  `xml:"Properties>Content-Length"`
	ResourceType string `xml:"Properties>ResourceType"`
	Metadata     struct {
		Entries []struct {
			XMLName xml.Name
			Value   string `xml:",chardata"`
		} `xml:",any"`
	}
}

// isDirectory is the function of that name for an entry of a listing.
func (b listedBlob) isDirectory() bool {
	for _, entry := range b.Metadata.Entries {
		if b.Size == 0 && strings.EqualFold(entry.XMLName.Local, "hdi_isfolder") && strings.EqualFold(entry.Value, "true") {
			return true
		}
	}
	return b.ResourceType == "directory"
}

// A listedName is percent-encoded if it has characters that XML cannot carry.
type listedName string

func (n *listedName) UnmarshalXML(decoder *xml.Decoder, start xml.StartElement) error {
	var name struct {
		Text    string `xml:",chardata"`
		Encoded bool   `xml:",attr"`
	}
	err := decoder.DecodeElement(&name, &start)
	if err == nil && name.Encoded {
		name.Text, err = url.PathUnescape(name.Text)
	}
	*n = listedName(name.Text)
	return err
}

func (c *container) List(ctx context.Context, prefix, token string, limit int) (objects.Page, error) {
	query := url.Values{"restype": {"container"}, "comp": {"list"}, "delimiter": {"/"}, "include": {"metadata"}}
	if prefix != "" {
		query.Set("prefix", prefix)
	}
	if token != "" {
		query.Set("marker", token)
	}
	if limit > 0 {
		query.Set("maxresults", strconv.Itoa(limit))
	}
	response, err := c.do(ctx, call{method: http.MethodGet, query: query}) //nolint:bodyclose // Discard does
	if err != nil {
		if token == "" && c.failedForFile(ctx, prefix, err) {
			return objects.Page{}, nil
		}
		return objects.Page{}, err
	}
	defer objects.Discard(response)
	return parseListing(response.Body)
}

// failedForFile reports whether a listing failed because prefix is the name of a file,
// which a hierarchical namespace takes for a mistake.
func (c *container) failedForFile(ctx context.Context, prefix string, err error) bool {
	if prefix == "" || codeOf(err) == "" || codeOf(err) == "ContainerNotFound" || objects.IsTransient(err) || errors.Is(err, fs.ErrPermission) {
		return false
	}
	header, err := c.properties(ctx, strings.TrimSuffix(prefix, "/"))
	return err == nil && header.Get("X-Ms-Resource-Type") == "file"
}

func parseListing(body io.Reader) (objects.Page, error) {
	var found listing
	if err := xml.NewDecoder(io.LimitReader(body, maxListing)).Decode(&found); err != nil {
		return objects.Page{}, objects.Transient(fmt.Errorf("the answer is not a whole listing of blobs: %w", err))
	}
	if found.Contents == nil {
		return objects.Page{}, errors.New("the answer is not a listing of blobs; check that the endpoint is that of an account")
	}
	page := objects.Page{Next: found.NextMarker}
	for _, blob := range found.Contents.Blobs {
		item := objects.Item{Key: string(blob.Name), Empty: blob.Size == 0}
		if blob.isDirectory() {
			item = objects.Item{Key: strings.TrimSuffix(item.Key, "/") + "/"}
		}
		page.Items = append(page.Items, item)
	}
	for _, name := range found.Contents.Prefixes {
		page.Items = append(page.Items, objects.Item{Key: string(name)})
	}
	return page, nil
}
