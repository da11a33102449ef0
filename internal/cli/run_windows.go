package cli

import "os"

func forwardedSignals() []os.Signal { return []os.Signal{os.Interrupt} }

// fromKeyboard is true, because the console sends Ctrl-C to all of its processes.
func fromKeyboard(os.Signal) bool { return true }
