package azure

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/zarrfs/zarrfs/store/internal/objects"
)

// A serviceError is an answer with an unwanted status, and Azure's code for it, if any.
type serviceError struct {
	status *objects.StatusError
	code   string
}

func (e *serviceError) Error() string { return e.status.Error() }

// Unwrap hides a status that would be misread. To package objects, 409 and 412 mean that
// another writer came first, and that it is worth writing again. Azure also gives them for
// a lease, an archived blob or a retention policy, which would last for ever.
func (e *serviceError) Unwrap() error {
	isRace := e.status.Status == http.StatusConflict || e.status.Status == http.StatusPreconditionFailed
	if isRace && e.status.Unrelated && !e.status.Denied {
		return nil
	}
	return e.status
}

// codeOf returns Azure's code for err, or "".
func codeOf(err error) string {
	if failure, ok := errors.AsType[*serviceError](err); ok {
		return failure.code
	}
	return ""
}

// translate says what an answer means, and closes it.
func (c *container) translate(response *http.Response) *serviceError {
	// The document's further details are left out, because they quote signatures.
	var document struct{ Code, Message string }
	_ = xml.Unmarshal(objects.Discard(response), &document) // the answer to a HEAD has none
	code := cmp.Or(response.Header.Get("X-Ms-Error-Code"), document.Code)
	message, _, _ := strings.Cut(document.Message, "\n")
	status := objects.NewStatusError(response, strings.Trim(fmt.Sprintf("%.60s: %.300s", code, message), ": \r"))
	switch code {
	case "BlobNotFound":
		// A bare 404 is not enough: it may come from a proxy or a wrong endpoint.
		status.Missing = true
	case "ContainerNotFound":
		status.Detail, status.Unrelated = "the container does not exist", true
	case "ResourceNotFound":
		status.Denied = true // this is what a request without credentials gets for a private container
	case "PublicAccessNotPermitted":
		status.Denied, status.Unrelated = true, true
	case "ServerBusy":
		status.Throttled = true
	case "Md5Mismatch", "BlobModifiedWhileReading": // reads and writes get the latter when they meet
		status.Retryable = true
	case "InvalidBlobOrBlock":
		status.Detail += " (another program may have left blocks of this blob uncommitted, which Azure drops after a week)"
		status.Unrelated = true
	case "", "ConditionNotMet", "InvalidRange":
	default:
		status.Unrelated = true
	}
	// Azure never refuses a request because a blob is absent. And credentials that are
	// refused here may be good elsewhere: a SAS token for one blob fails on a listing.
	if status.Status == http.StatusUnauthorized || status.Status == http.StatusForbidden {
		status.Denied, status.Unrelated = true, false
	}
	if status.Denied {
		status.Detail = strings.TrimSpace(status.Detail + " (" + c.credentials.advice() + ")")
	}
	return &serviceError{status, code}
}
