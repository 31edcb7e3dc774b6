package rows

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

const (
	// MaxTasks is the most tasks that a plan may be asked for.
	MaxTasks = 1 << 20
	// maxArraysInTask keeps a task short enough to be a program's argument.
	maxArraysInTask = 128
)

// A Plan is tasks whose rows, one after the other, are those of a table.
type Plan struct {
	Version int     `json:"version"`
	Rows    int64   `json:"rows"`
	Bytes   int64   `json:"bytes"`
	Arrays  []Array `json:"arrays"`
	Tasks   []Task  `json:"tasks"`
}

// A Task is a range of the rows of some arrays. With the source, it is all that
// is needed to read them.
type Task struct {
	Version int   `json:"version"`
	Rows    int64 `json:"rows"`
	// Bytes is the size of the values. It is a guess if their length varies.
	Bytes int64 `json:"bytes"`
	// Skip is how many rows of the first array come before the task's.
	Skip int64 `json:"skip"`
	Form
	Arrays []Array `json:"arrays"`
	// Coordinates are those by which the arrays were cut.
	Coordinates []Coordinate `json:"coordinates,omitempty"`
	Commits
}

// Commits say which snapshots the rows are from, if the source has repositories.
type Commits struct {
	// Revision is the one that was asked for, if any.
	Revision string      `json:"revision,omitempty"`
	Pins     source.Pins `json:"pins,omitempty"`
}

// Pin makes every task read the commits that were planned.
func (p Plan) Pin(commits Commits) {
	for i := range p.Tasks {
		p.Tasks[i].Commits = commits
	}
}

// Check fails if a source that was opened for a task has other snapshots than were planned.
func (c Commits) Check(opened *source.Source) error {
	if pin, found := c.Pins.Contradiction(opened.Pins()); found {
		return fmt.Errorf("the task was not planned for snapshot %s; give the source and the revision of the plan", pin.Snapshot)
	}
	return nil
}

// Plan divides the table into about n tasks of like size, which share no shard.
func (t *Table) Plan(n int64) Plan {
	plan := Plan{Version: Version, Rows: t.stop - t.start, Arrays: describe(t.columns()), Tasks: []Task{}}
	if plan.Rows == 0 {
		return plan
	}
	firstByte := t.bytesBefore(t.start)
	plan.Bytes = t.bytesBefore(t.stop) - firstByte
	for start, i := t.start, int64(1); start < t.stop; i++ {
		stop := t.stop
		if i < n {
			stop = min(t.boundaryNear(firstByte+int64(float64(plan.Bytes)*float64(i)/float64(n))), stop)
		}
		for start < stop {
			task := t.task(start, stop)
			plan.Tasks, start = append(plan.Tasks, task), start+task.Rows
		}
	}
	return plan
}

// sectionOf returns the number of the last section that starts at or before row.
func (t *Table) sectionOf(row int64) int {
	return sort.Search(len(t.sections), func(i int) bool { return t.sections[i].firstRow > row }) - 1
}

func (t *Table) bytesBefore(row int64) int64 {
	s := t.sections[t.sectionOf(row)]
	return s.firstByte + s.bytesBefore(row-s.firstRow)
}

// boundaryNear returns the first row of the group that starts nearest to a byte.
func (t *Table) boundaryNear(offset int64) int64 {
	s := t.sections[sort.Search(len(t.sections), func(i int) bool { return t.sections[i].firstByte > offset })-1]
	distance := func(group int64) int64 { return s.firstByte + s.bytesBefore(s.order.rowsBefore(group)) - offset }
	group := search(s.order.groups(), func(group int64) bool { return distance(group) >= 0 })
	if group > 0 && -distance(group-1) < distance(group) {
		group--
	}
	return s.firstRow + s.order.rowsBefore(group)
}

// task returns the rows from start to stop, or as many of them as fit a task.
func (t *Table) task(start, stop int64) Task {
	first, end := t.sectionOf(start), t.sectionOf(stop-1)+1
	if end-first > maxArraysInTask {
		end = first + maxArraysInTask
		stop = t.sections[end].firstRow
	}
	task := Task{
		Version: Version, Rows: stop - start, Bytes: t.bytesBefore(stop) - t.bytesBefore(start),
		Skip: start - t.sections[first].firstRow, Form: t.form,
	}
	for _, s := range t.sections[first:end] {
		task.Arrays = append(task.Arrays, describe(s.columns)...)
		for _, column := range s.columns {
			for _, coordinate := range column.coordinates {
				if !slices.Contains(task.Coordinates, coordinate) {
					task.Coordinates = append(task.Coordinates, coordinate)
				}
			}
		}
	}
	return task
}

// ParseTask parses the JSON of one of a plan's tasks.
func ParseTask(text string) (task Task, _ error) {
	if err := decode("the task", text, &task); err != nil {
		return task, err
	}
	invalid := func(a Array) bool {
		rank := len(a.Shape)
		return len(a.Chunks) != rank || len(a.Origin) != rank || a.Path != "" && !store.ValidKey(a.Path) ||
			rank > 0 && (slices.Min(a.Chunks) < 1 || slices.Min(a.Shape) < 0 || slices.Min(a.Origin) < 0)
	}
	invalidPart := func(c Coordinate) bool { return !store.ValidKey(c.Path) || c.Start < 0 || c.Stop < c.Start }
	if len(task.Arrays) == 0 || min(task.Rows, task.Skip, task.Overlap) < 0 || slices.ContainsFunc(task.Arrays, invalid) || slices.ContainsFunc(task.Coordinates, invalidPart) {
		return task, errors.New("the task is not one that --plan printed")
	}
	return task, nil
}

// Open returns the task's rows, and refuses a source that no longer has them.
func (task Task) Open(ctx context.Context, root store.Dir, c *cache.Cache) (*Table, error) {
	wanted := slices.Clone(task.Arrays)
	for _, coordinate := range task.Coordinates {
		wanted = append(wanted, Array{Path: coordinate.Path})
	}
	stored, err := findAgain(ctx, root, wanted)
	if err != nil {
		return nil, err
	}
	for i, coordinate := range task.Coordinates {
		if err := coordinate.check(ctx, root, c, stored[len(task.Arrays)+i]); err != nil {
			return nil, err
		}
	}
	columns := make([]column, len(task.Arrays))
	for i, a := range task.Arrays {
		changed := fmt.Errorf("the array %q has changed its shape, chunks or type since the task was planned; plan again", a.Name())
		if len(a.Shape) != len(stored[i].Array.Shape) || !slices.Equal(a.Objects, stored[i].Array.Grid().Typical()) {
			return nil, changed
		}
		values, err := openWindow(root, c, a.Path, stored[i], grid.Whole(a.Shape).Shift(a.Origin))
		if err != nil {
			return nil, err
		} else if !slices.Equal(values.Shape(), a.Shape) || values.Type().String() != a.Type {
			return nil, changed
		}
		columns[i] = column{Array: a, values: values}
	}
	t, err := newTable(c, columns, task.Form)
	if err != nil {
		return nil, err
	} else if task.Rows > t.stop-task.Skip {
		return nil, errors.New("the task asks for more rows than its arrays have")
	}
	t.start, t.stop = task.Skip, task.Skip+task.Rows
	return t, nil
}
