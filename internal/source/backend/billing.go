package backend

import (
	"errors"
	"regexp"
	"strings"
)

// Billing says who pays for requests to a bucket, as --requester-pays does.
type Billing struct {
	RequesterPays bool
	// Project is the one that Google bills, or empty for the user's usual one.
	Project string
}

var projectID = regexp.MustCompile(`^[a-z0-9][a-z0-9.:-]*$`)

// ParseBilling reads "true", "false" or a project.
func ParseBilling(text string) (Billing, error) {
	text = strings.TrimSpace(text)
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return Billing{RequesterPays: true}, nil
	case "false", "no", "off", "0":
		return Billing{}, nil
	}
	if !projectID.MatchString(text) {
		return Billing{}, errors.New("want true, false or the ID of a Google Cloud project, such as my-project-123")
	}
	return Billing{RequesterPays: true, Project: text}, nil
}
