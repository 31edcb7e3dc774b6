package serve

import (
	"bufio"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"strings"

	"github.com/zarrfs/zarrfs/store"
)

// sendListing streams the kind of index page that fsspec, GDAL, rclone and
// zarrfs itself can list.
func (h *handler) sendListing(w http.ResponseWriter, r *http.Request, dir store.Dir) error {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	response := &heldResponse{ResponseWriter: w, status: http.StatusOK}
	page := bufio.NewWriter(response)
	title := strings.TrimSuffix(r.URL.Path, "/")
	fmt.Fprintf(page, "<!DOCTYPE html>\n<html>\n<head><title>Index of %s</title></head>\n<body>\n<h1>Index of %[1]s</h1>\n<pre>\n",
		html.EscapeString("/"+strings.TrimPrefix(title, "/")))
	for entry, err := range dir.List(r.Context()) {
		if err != nil {
			return h.conclude(response, r, err)
		}
		label := entry.Name
		if entry.IsDir {
			label += "/"
		}
		target := html.EscapeString(link(entry.Name, entry.IsDir))
		if _, err := fmt.Fprintf(page, "<a href=\"%s\">%s</a>\n", target, html.EscapeString(label)); err != nil {
			return h.conclude(response, r, err)
		}
	}
	fmt.Fprint(page, "</pre>\n</body>\n</html>\n")
	return h.conclude(response, r, page.Flush())
}

// link returns a relative URL in which no name can pass for a scheme.
func link(name string, isDir bool) string {
	target := strings.ReplaceAll(url.PathEscape(name), ":", "%3A")
	if isDir {
		target += "/"
	}
	return target
}
