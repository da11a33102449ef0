package review

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/internal/tomlerr"
)

// JobFile is where, on the bookmark that work lands on, jobs are defined.
const JobFile = ".oxyjobs.toml"

// Limits on the job file and its jobs.
const (
	MaxJobFile     = 1 << 20
	maxCommand     = 32 << 10 // so that it fits in a receipt
	defaultTimeout = 30 * time.Minute
	maxTimeout     = 24 * time.Hour
)

// A Job is what a runner does for one receipt.
type Job struct {
	Command []string
	Timeout time.Duration
}

type jobTOML struct {
	Command []string `toml:"command"`
	Timeout *string  `toml:"timeout"`
}

// ParseJobs reads a [JobFile].
func ParseJobs(text []byte) (map[string]Job, error) {
	if len(text) > MaxJobFile {
		return nil, errkind.New(ErrInvalid, "%s has more than %d bytes", JobFile, MaxJobFile)
	}
	var doc struct {
		Jobs map[string]jobTOML `toml:"jobs"`
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	if key, line, err := tomlerr.FirstUnknown(text, isJobKey); err != nil {
		return nil, errkind.New(ErrInvalid, "%s: %v", JobFile, err)
	} else if key != nil {
		return nil, errkind.New(ErrInvalid, "%s, line %d: unknown key %.64q: a table [jobs.NAME] has a command and a timeout", JobFile, line, strings.Join(key, "."))
	}
	if err := toml.Unmarshal(text, &doc); err != nil {
		return nil, errkind.New(ErrInvalid, "%s, %s", JobFile, mistake(text, err))
	}
	jobs := map[string]Job{}
	for _, name := range slices.Sorted(maps.Keys(doc.Jobs)) {
		job, err := doc.Jobs[name].job()
		if err != nil {
			return nil, errkind.New(ErrInvalid, "%s, job %.64q: %v", JobFile, name, err)
		}
		jobs[name] = job
	}
	return jobs, nil
}

func isJobKey(key []string) bool {
	return strings.EqualFold(key[0], "jobs") && (len(key) < 3 || strings.EqualFold(key[2], "command") || strings.EqualFold(key[2], "timeout"))
}

func mistake(text []byte, err error) string {
	line, reason := tomlerr.Explain(text, err)
	return fmt.Sprintf(`line %d: %s; a job is [jobs.NAME], with command = ["PROGRAM", "ARGUMENT"] and timeout = "30m"`, line, reason)
}

func (t jobTOML) job() (job Job, err error) {
	job = Job{Command: t.Command, Timeout: defaultTimeout}
	if len(t.Command) == 0 || t.Command[0] == "" {
		return job, errors.New(`it needs a command = ["PROGRAM", "ARGUMENT"]`)
	} else if whole := strings.Join(t.Command, "   "); len(whole) > maxCommand || strings.ContainsRune(whole, 0) {
		return job, fmt.Errorf("a command has at most %d bytes, and no zero byte", maxCommand)
	}
	if t.Timeout != nil {
		if job.Timeout, err = time.ParseDuration(strings.ToLower(strings.TrimSpace(*t.Timeout))); err != nil || job.Timeout <= 0 || job.Timeout > maxTimeout {
			return job, fmt.Errorf(`timeout %.32q is not a time such as "90s" or "1h30m", of at most 24h`, *t.Timeout)
		}
	}
	return job, nil
}

// A Log keeps the start and the end of what is written to it. It is safe for concurrent use.
type Log struct {
	mu         sync.Mutex
	head, tail []byte
	written    int64
}

const (
	logHead = 32 << 10
	logTail = MaxLog - logHead - 64 // the rest is for the note between them
)

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.written += int64(len(p))
	first := min(len(p), logHead-len(l.head))
	l.head = append(l.head, p[:first]...)
	if l.tail = append(l.tail, p[max(first, len(p)-logTail):]...); len(l.tail) > 2*logTail {
		l.tail = append(l.tail[:0], l.tail[len(l.tail)-logTail:]...)
	}
	return len(p), nil
}

// Bytes returns at most MaxLog bytes.
func (l *Log) Bytes() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	tail, note := l.tail[max(0, len(l.tail)-logTail):], ""
	if omitted := l.written - int64(len(l.head)+len(tail)); omitted > 0 {
		note = fmt.Sprintf("\n[%d bytes left out]\n", omitted)
	}
	return slices.Concat(l.head, []byte(note), tail)
}
