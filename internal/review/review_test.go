package review

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/identity"
)

func FuzzParse(f *testing.F) {
	edit, envelope := Edit{Title: "Title", Body: "Body", Into: "main"}, identity.Signed{Body: []byte{1}, Signature: []byte{2}}
	for _, m := range []Message{
		{Open: &Open{edit, "topic"}}, {Register: &Register{"linux/amd64", true}}, {Edit: &edit}, {Close: &Close{}},
		{Comment: &Comment{"Text", []byte("a/\xff"), 3}}, {Review: &Review{Approval: &envelope}}, {Review: &Review{Text: "No", Objects: true}},
		{Intent: &Intent{}}, {Accept: &Accept{Name: "test", Seconds: 60}}, {Result: &Result{Receipt: envelope, Log: []byte("ok")}},
	} {
		if m.Open == nil && m.Register == nil {
			m.Proposal, m.Revision = 1, 2
		}
		_, err := Parse(m.Encode())
		require.NoError(f, err)
		f.Add(m.Encode())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if m, err := Parse(data); err == nil {
			require.Equal(t, data, m.Encode())
			require.NotEmpty(t, m.Kind())
		}
	})
}

func TestIllFormedMessagesAreRefused(t *testing.T) {
	for reason, m := range map[string]Message{
		"one thing":          {},
		"one line":           {Edit: &Edit{Title: "a\nb", Into: "main"}},
		"limit is 1024":      {Edit: &Edit{Title: strings.Repeat("a", MaxTitle+1), Into: "main"}},
		"is a tag":           {Edit: &Edit{Title: "a", Into: "tags/v1"}},
		"limit is 65536":     {Comment: &Comment{Text: strings.Repeat("a", MaxText+1)}},
		"not UTF-8":          {Comment: &Comment{Text: "\xff"}},
		"must name the file": {Comment: &Comment{Text: "a", Line: 1}},
		"../a":               {Comment: &Comment{Text: "a", Path: []byte("../a")}},
		"cannot both":        {Review: &Review{Objects: true, Approval: &identity.Signed{}}},
		"at most 1h":         {Accept: &Accept{Seconds: 3601}},
		"a log has":          {Result: &Result{Log: make([]byte, MaxLog+1)}},
	} {
		m.Proposal, m.Revision = 1, 1
		require.ErrorIs(t, m.Check(), ErrInvalid, reason)
		require.ErrorContains(t, m.Check(), reason)
	}
}

const jobFile = "[jobs.test]\ncommand = [\"go\", \"test\"]\ntimeout = \"90s\"\n\n[jobs.\"the lint\"]\ncommand = [\"lint\"]\n"

func TestParseJobs(t *testing.T) {
	for _, text := range []string{jobFile, "\uFEFF" + strings.ReplaceAll(jobFile, "\n", " \r\n\r\n"), strings.Replace(jobFile, "90s", " 1M30S ", 1)} {
		jobs, err := ParseJobs([]byte(text))
		require.NoError(t, err)
		require.Equal(t, map[string]Job{"test": {[]string{"go", "test"}, 90 * time.Second}, "the lint": {[]string{"lint"}, defaultTimeout}}, jobs)
	}
	for text, reason := range map[string]string{
		"[jobs.a]\ncommand = 'go test'":             `line 2: wrong type of value`,
		"[jobs.a]\ncomand = ['go']":                 `line 2: unknown key "jobs.a.comand"`,
		"[jobs.a]\ncommand =\u00a0['a']":            `line 2: unexpected character U+00A0`,
		"[jobs.a]\n":                                `job "a": it needs a command`,
		"[jobs.a]\ncommand = ['a']\ntimeout = '30'": `timeout "30" is not a time`,
		"[jobs.a]\ncommand = ['a']\ntimeout = '0s'": `timeout "0s" is not a time`,
	} {
		_, err := ParseJobs([]byte(text))
		require.ErrorContains(t, err, reason)
	}
}

func FuzzParseJobs(f *testing.F) {
	f.Add([]byte(jobFile))
	f.Add([]byte("jobs = {a = {command = ['']}}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		jobs, err := ParseJobs(text)
		if err != nil {
			require.ErrorIs(t, err, ErrInvalid)
		}
		for _, job := range jobs {
			require.NotEmpty(t, job.Command[0])
			require.Positive(t, job.Timeout)
		}
	})
}

func TestALogKeepsItsStartAndItsEnd(t *testing.T) {
	whole := make([]byte, 5*MaxLog)
	for i := range whole {
		whole[i] = byte(i % 251)
	}
	for _, size := range []int{0, 10, logHead + logTail, logHead + logTail + 1, len(whole)} {
		for _, piece := range []int{7, 4096, len(whole)} {
			var log Log
			for at := 0; at < size; at += piece {
				_, err := log.Write(whole[at:min(at+piece, size)])
				require.NoError(t, err)
			}
			kept := log.Bytes()
			require.LessOrEqual(t, len(kept), MaxLog)
			require.True(t, bytes.HasPrefix(kept, whole[:min(size, logHead)]) && bytes.HasSuffix(kept, whole[max(0, size-logTail):size]))
			require.Equal(t, size <= logHead+logTail, len(kept) == size)
		}
	}
}
