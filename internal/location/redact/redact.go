// Package redact keeps secrets out of messages.
package redact

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// AzureSchemes are those in whose URLs the name before an "@" is a container, and no user.
var AzureSchemes = []string{"az", "azure", "abfs", "abfss", "wasb", "wasbs"}

var containerAt = regexp.MustCompile(`^[\w$][\w-]{0,62}@[^@]*$`)

// URL returns location without the parts of a URL that can hold a secret:
// user, password, query and fragment. Anything but a URL is returned as it is.
func URL(location string) string {
	scheme, rest, isURL := strings.Cut(location, "://")
	if !isURL {
		return location
	}
	authority := rest
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		// An unescaped password may hold any of these, and leaves no valid host.
		if _, err := url.Parse("//" + rest[:end]); err == nil {
			authority = rest[:end]
		}
	}
	if !slices.Contains(AzureSchemes, strings.ToLower(scheme)) || !containerAt.MatchString(authority) {
		rest = rest[strings.LastIndex(authority, "@")+1:]
	}
	if end := strings.IndexAny(rest, "?#"); end >= 0 {
		rest = rest[:end]
	}
	return scheme + "://" + rest
}

var (
	urlInText = regexp.MustCompile(`[a-zA-Z][a-zA-Z0-9+]*://[^\s"]*`)
	urlStart  = regexp.MustCompile(`[a-zA-Z][a-zA-Z0-9+]*://`)
	// headerStart finds --header=, or header= among the options of mount's -o.
	headerStart = regexp.MustCompile(`(^-*|^-o=?|,)"?header[= ]`)
)

// Text applies [URL] to each URL in text.
func Text(text string) string { return urlInText.ReplaceAllStringFunc(text, URL) }

// Arguments returns a command line without its headers and the secrets of its
// URLs. No argument becomes longer.
func Arguments(args []string) []string {
	shown := make([]string, len(args))
	for i, arg := range args {
		if i > 0 && (args[i-1] == "--header" || args[i-1] == "-header") {
			shown[i] = "..."[:min(3, len(arg))]
			continue
		}
		if found := headerStart.FindStringIndex(arg); found != nil {
			arg = arg[:found[1]]
		}
		// An argument may hold several URLs, and they may hold spaces.
		for _, found := range slices.Backward(urlStart.FindAllStringIndex(arg, -1)) {
			arg = arg[:found[0]] + URL(arg[found[0]:])
		}
		shown[i] = arg
	}
	return shown
}

// Message returns a message without the secrets of the arguments that it may repeat.
func Message(message string, args []string) string {
	for i, shown := range Arguments(args) {
		if shown == args[i] || len(args[i]) <= len("...") {
			continue
		}
		message = strings.ReplaceAll(message, strconv.Quote(args[i]), strconv.Quote(shown))
		message = strings.ReplaceAll(message, strings.TrimLeft(args[i], "-"), strings.TrimLeft(shown, "-"))
	}
	return Text(message)
}
