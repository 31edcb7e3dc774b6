package session

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/zarrfs/zarrfs/internal/sys/owner"
	"github.com/zarrfs/zarrfs/internal/sys/shell"
	"github.com/zarrfs/zarrfs/internal/writeback/notice"
)

// describeWaiting returns a sentence for each journal with changes that the source lacks.
func (t *Tree) describeWaiting(known []*knownJournal) (sentences []string) {
	for _, k := range known {
		if k.isWaiting() {
			sentences = append(sentences, t.describe(k))
		}
	}
	return sentences
}

// describe says what is wrong with a journal, and gives the command that replays or
// discards it.
func (t *Tree) describe(k *knownJournal) string {
	name, replay, discard := "the journal "+printable(k.Dir), t.replayCommand(k), t.discardCommand(k)
	changes := "changes"
	if k.changes > 0 {
		changes = english.Plural(k.changes, "change", "")
	}
	state, orSync := "is waiting with", ""
	if k.State != owner.Dead {
		state, orSync = "holds", " if its mount has died, and otherwise sync or unmount that"
	}
	lack := fmt.Sprintf("%s %s %s that the store lacks", name, state, changes)
	switch server, _ := t.server(); {
	case k.Damaged:
		return fmt.Sprintf("%s is damaged, so the store lacks some changes; discard it with `%s`, and write them again", name, discard)
	case errors.Is(k.Err, fs.ErrPermission) && k.user != "":
		return fmt.Sprintf("%s, and only the user %s can read it; that user replays them with `%s`%s; to give them up instead, run `%s`",
			lack, printable(k.user), replay, orSync, discard)
	case k.Err != nil:
		return fmt.Sprintf("%s may hold changes that the store lacks, but cannot be read (%v); to give them up, run `%s`", name, k.Err, discard)
	case !k.reachable && k.Owner.State() == owner.Dead:
		return fmt.Sprintf("%s held changes that the store lacks, and is gone; unless it can be put back, discard them with `%s`", name, discard)
	case !k.reachable:
		return fmt.Sprintf("%s, and is out of reach, on the host %s; replay them there with `%s`%s; if the journal is gone, discard them with `%s`",
			lack, printable(k.host), replay, orSync, discard)
	case k.origin.Server != "" && server != "" && k.origin.Server != server:
		return fmt.Sprintf("%s, and was made for the server %s; with that endpoint set, replay them with `%s`%s; if this store is a copy, discard them with `%s`",
			lack, printable(k.origin.Server), replay, orSync, discard)
	}
	return fmt.Sprintf("%s; replay them with `%s`%s", lack, replay, orSync)
}

func (t *Tree) replayCommand(k *knownJournal) string {
	words := []string{"replay"}
	if parent := filepath.Dir(k.Dir); filepath.Base(parent) != notice.Folder {
		words = append(words, "--stage-dir", parent)
	}
	if k.origin.View == StoreView {
		words = append(words, "--view", StoreView)
	}
	return t.command(words, k.origin)
}

func (t *Tree) discardCommand(k *knownJournal) string {
	words := []string{"discard", "--journal", k.tag}
	if len(k.notices) == 0 && t.Options.StageDir != "" {
		words = append(words, "--stage-dir", t.Options.StageDir)
	}
	return t.command(words, t.origin(""))
}

// command completes a command line with the source that it is for.
func (t *Tree) command(words []string, origin notice.Origin) string {
	if t.Options.Remote.Anonymous {
		words = append(words, "--anonymous")
	}
	if billing := t.Options.Remote.Billing; billing.RequesterPays {
		words = append(words, strings.TrimSuffix("--requester-pays="+billing.Project, "="))
	}
	for _, attached := range origin.Attach {
		words = append(words, "--attach", string(attached))
	}
	if strings.HasPrefix(string(origin.Source), "-") { // which only a forged notice can say
		words = append(words, "--")
	}
	return "zarrfs " + shell.Join(append(words, string(origin.Source))...)
}

// printable quotes text from a notice if it could break a line or control the
// terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) || r == '`' }) {
		return shell.Quote(text)
	}
	return text
}
