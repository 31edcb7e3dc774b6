package gcs

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"strings"

	"golang.org/x/oauth2/google"

	"github.com/zarrfs/zarrfs/internal/sys/option"
)

// projectInEnvironment returns the project that Google's own tools would bill, or "".
func projectInEnvironment() string {
	return cmp.Or(os.Getenv("GOOGLE_CLOUD_QUOTA_PROJECT"), os.Getenv("GOOGLE_CLOUD_PROJECT"), os.Getenv("CLOUDSDK_CORE_PROJECT"))
}

// projectOf returns the project that credentials name, or "".
func projectOf(credentials *google.Credentials) string {
	var file struct {
		QuotaProject string `json:"quota_project_id"`
	}
	_ = json.Unmarshal(credentials.JSON, &file) // those of a machine have no file
	return cmp.Or(file.QuotaProject, credentials.ProjectID)
}

// bill names the paying project in a request. It comes after the token has been fetched,
// which may be what finds that project.
func (s *service) bill(request *http.Request) error {
	project := s.project
	if project == "" && s.tokens != nil {
		project, _ = s.tokens.project.Load().(string)
	}
	if project == "" {
		return option.Errorf("--requester-pays needs a Google Cloud project to bill: name one, or set GOOGLE_CLOUD_PROJECT")
	}
	if !request.URL.Query().Has("userProject") { // the address of an upload may have it already
		request.URL.RawQuery = strings.TrimPrefix(request.URL.RawQuery+"&userProject="+url.QueryEscape(project), "&")
	}
	return nil
}
