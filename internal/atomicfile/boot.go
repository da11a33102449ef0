package atomicfile

import "sync"

var boot struct {
	sync.Once
	id string
}

// Boot names this start of the machine, or is "" if that is unknown. What was
// written since the same start is there to read, synced or not.
func Boot() string {
	boot.Do(func() { boot.id = readBoot() })
	return boot.id
}
